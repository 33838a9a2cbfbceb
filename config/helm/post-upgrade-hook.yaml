# For a chart's templates/ folder. It needs the Role, ConfigMap and Secret that ../kubernetes/job.yaml names.
# Give Helm more time than the config's timeout: helm upgrade --timeout 21m.
#
# A hook that fails makes the upgrade fail, and Helm can then roll it back. So --fail-on lets only "failed" do that.
# An unproven or blocked release stays, with a Job that passed: set after.webhook in the config to hear of it.
#
# The Job is kept until the next upgrade, and the record is the one line of its log that starts with "{":
#   kubectl logs job/RELEASE-prodproof | grep '^{' > record.json
apiVersion: batch/v1
kind: Job
metadata:
  name: "{{ .Release.Name }}-prodproof"
  annotations:
    helm.sh/hook: post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 1260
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
            - --fail-on=failed
            - "--release={{ .Chart.Name }}@{{ .Chart.AppVersion }}"
          env:
            - name: SENTRY_AUTH_TOKEN
              valueFrom: { secretKeyRef: { name: prodproof, key: sentry-token } }
            - { name: TAG, value: "{{ .Chart.AppVersion }}" }
          resources: { requests: { cpu: 100m, memory: 256Mi }, limits: { memory: 512Mi } }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: config, mountPath: /config }
            - { name: records, mountPath: /records }
      volumes:
        - { name: config, configMap: { name: prodproof } }
        - { name: records, emptyDir: {} }
