# A job to run after the deploy. Set SENTRY_AUTH_TOKEN as a masked variable, and PRODPROOF_PACKAGE to prodproof's git URL or tarball.
verify:
  stage: .post
  # Name the job that deploys. This one waits for it, also if it is manual, and does not run if it fails.
  needs: [{ job: deploy, artifacts: false }]
  # Keep these the same as that job's rules: a pipeline that deploys nothing has no release to verify.
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
  image: node:22
  timeout: 30m
  script:
    # Packed first: a global install straight from a git URL writes to one folder twice at once, and can fail.
    - packed=$(mktemp -d)
    - npm pack --pack-destination "$packed" "$PRODPROOF_PACKAGE"
    - npm install --global "$packed"/prodproof-*.tgz
    - prodproof verify --release "shop@$CI_COMMIT_SHA" --junit .prodproof/junit.xml --html .prodproof/report.html
  # Unproven shows as a warning. Failed and blocked turn the pipeline red. Roll back through `after.failed` in the config.
  allow_failure:
    exit_codes: [3]
  artifacts:
    when: always
    paths: [.prodproof]
    reports:
      junit: .prodproof/junit.xml
