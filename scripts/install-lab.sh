#!/usr/bin/env bash
# Installs the proxies and toolchains that `npm run test:lab` needs, and builds its apps. Run it again after
# changing an app in Go or Java.
set -euo pipefail
cd "$(dirname "$0")/../test/lab"
PATH="$PATH:/usr/sbin:$PWD/.tools/bin"

has() { command -v "$1" >/dev/null; }

packages=()
for program in nginx caddy haproxy prometheus redis-server; do has "$program" || packages+=("$program"); done
has javac || packages+=(default-jdk-headless)
has mvn || packages+=(maven)
python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
if [ "${#packages[@]}" -gt 0 ]; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${packages[@]}"
fi

# Debian has no Traefik, and its Go is too old for the Sentry SDK.
if [ ! -x .tools/bin/traefik ]; then
  programs=(traefik=3.7)
  has go || programs+=('go-nocgo>=1.26')
  micromamba create -qy -p "$PWD/.tools" -c conda-forge "${programs[@]}"
fi

# In a folder of its own, since it brings its own JDK.
if [ ! -x .tools/opensearch/bin/opensearch ]; then
  micromamba create -qy -p "$PWD/.tools/opensearch" -c conda-forge opensearch=3.5
fi

(cd apps/express && npm ci --no-audit --no-fund)
for app in otel logging worker reporting; do
  (cd "apps/$app" && npm ci --no-audit --no-fund --ignore-scripts)
done
for app in django otel-python bugsink; do
  (cd "apps/$app" && python3 -m venv .venv && .venv/bin/pip install -q --disable-pip-version-check -r requirements.txt)
done
(cd apps/go && CGO_ENABLED=0 go build -o shop .)
(cd apps/grpc && CGO_ENABLED=0 go build -o shop .)
(cd apps/spring && mvn -q -B package)
