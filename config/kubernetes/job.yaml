# Verifies one release from inside the cluster. It needs role.yaml, and:
#   kubectl create configmap prodproof --from-file=prodproof.yaml
#   kubectl create secret generic prodproof --from-literal=sentry-token=...
#   kubectl create -f job.yaml
#
# The record leaves the Pod as the one line of its log that starts with "{":
#   kubectl logs job/NAME | grep '^{' > record.json
# To keep the observations and the ledger too, make `records` a persistent volume.
#
# A Job can only pass or fail. This one passes only when verified, so a failed Job alone is no reason to roll back:
# read the record's outcome, or the container's exit code (3 unproven, 4 blocked, 5 failed).
apiVersion: batch/v1
kind: Job
metadata:
  generateName: prodproof-shop-
spec:
  backoffLimit: 0
  # Above the config's timeout, so that the run ends by itself.
  activeDeadlineSeconds: 1260
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: prodproof
      securityContext:
        runAsNonRoot: true
        # A new persistent volume belongs to root. This lets the image's user write to it.
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: prodproof
          # Build it from the Dockerfile, and push it to your registry.
          image: registry.example.com/prodproof:0.2.0
          args:
            - verify
            - --config=/config/prodproof.yaml
            - --out=/records
            - --json
            - --release=shop@2.0.0
          env:
            - name: SENTRY_AUTH_TOKEN
              valueFrom: { secretKeyRef: { name: prodproof, key: sentry-token } }
            - { name: TAG, value: "2.0.0" }
          resources: { requests: { cpu: 100m, memory: 256Mi }, limits: { memory: 512Mi } }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: config, mountPath: /config }
            - { name: records, mountPath: /records }
      volumes:
        - { name: config, configMap: { name: prodproof } }
        - { name: records, emptyDir: {} }
