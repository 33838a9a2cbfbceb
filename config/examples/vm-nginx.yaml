# yaml-language-server: $schema=../prodproof.schema.json
# An app behind nginx on a VM, verified from that VM by a user in the group adm.
# With no containers to date the deploy, pass its time: prodproof verify --since "$DEPLOY_STARTED".
service: shop
probes:
  - url: https://shop.example.com/healthz
    release: { header: x-release }
traffic:
  # The combined format is enough. docs/sources.md has a JSON format that also shows retries and cache hits.
  accessLog: { path: /var/log/nginx/access.log }
tracker:
  sentry: { org: acme, project: shop }
