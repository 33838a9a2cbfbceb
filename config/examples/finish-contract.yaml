# yaml-language-server: $schema=../prodproof.schema.json
# A finish contract for an agent or a person: the work is done when this verifies. Copy it to the repository's root.
service: shop
probes:
  - url: https://shop.example.com/healthz
    release: { header: x-release }
tracker:
  sentry: { org: acme, project: shop }
checks:
  # Something was changed, and all of it is within the scope. The shell expands BASE.
  - id: scope
    cmd: |
      changed=$(git diff --name-only "${BASE:-origin/main}"...HEAD) && test -n "$changed" &&
      ! printf '%s\n' "$changed" | grep -vE '^(src/checkout/|test/|HANDOVER\.md$)'
  - id: tests
    cmd: npm test
    timeout: 10m
  - id: handover
    file: HANDOVER.md
    contains: ["## What changed", "## How it was checked", "## Rollback"]
    attach: HANDOVER.md
  - id: wording
    human: Is the new wording of the checkout clear?
    required: false
