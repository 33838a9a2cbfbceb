# yaml-language-server: $schema=../../../config/prodproof.schema.json
# A canary that shares the traffic with the stable release. The controller names the release.
service: shop
alongside: true
compare: true
timeout: 15m
probes:
  # The Service that reaches only the canary. With `release`, a caller that names the wrong release gets no pass.
  - url: http://shop-canary.shop/healthz
    release: { header: x-release }
containers:
  # Under Flagger, write `deployment: shop` in place of `rollout: shop`.
  - kubernetes: { namespace: shop, rollout: shop }
traffic:
  # Give the series a `release` label, so that the canary's requests can be told from the stable release's.
  prometheus:
    url: http://prometheus.monitoring:9090
    selector: 'http_requests_total{job="shop"}'
tracker:
  sentry: { org: acme, project: shop }
