# Deploy, verify, and roll back only a release that failed. Put the repository that hosts prodproof in place of OWNER.
name: deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  deploy:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      RELEASE: shop@${{ github.sha }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: ./deploy.sh "$RELEASE"
      - id: proof
        uses: OWNER/prodproof@main
        with:
          release: ${{ env.RELEASE }}
          sentry-token: ${{ secrets.PRODPROOF_SENTRY_TOKEN }}
          args: --html=.prodproof/report.html
      - if: failure() && steps.proof.outputs.outcome == 'failed'
        run: ./rollback.sh
      - if: always()
        uses: actions/upload-artifact@v4
        with: { name: prodproof, path: .prodproof, include-hidden-files: true }
