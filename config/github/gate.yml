# A pull request that is labelled "works-in-prod" must carry a record in its body.
name: gate
on:
  pull_request:
    # Without `edited`, a body that is changed is never checked again.
    types: [opened, edited, synchronize, reopened, labeled]
permissions:
  contents: read
jobs:
  gate:
    if: contains(github.event.pull_request.labels.*.name, 'works-in-prod')
    runs-on: ubuntu-latest
    steps:
      # The base branch, so that the pull request cannot bring a weaker config of its own.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: OWNER/prodproof@main
        with:
          command: gate
          config: prodproof.yaml
          args: |
            --pr-body
            --env=prod
            --max-age=24h
            --commit=${{ github.event.pull_request.head.sha }}
