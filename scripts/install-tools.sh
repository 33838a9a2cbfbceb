#!/usr/bin/env bash
# Installs the programs that `npm run test:real` runs: Debian's system-wide, and conda-forge's into .tools/.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(prometheus prometheus-pushgateway victoria-metrics nginx logrotate chromium fonts-dejavu-core curl git)
if [ "$(dpkg-query -W -f='${Status}\n' "${packages[@]}" 2>/dev/null | grep -c 'ok installed')" -lt "${#packages[@]}" ]; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${packages[@]}"
fi

if [ ! -x .tools/bin/helm ]; then
  micromamba create -qy -p "$PWD/.tools" -c conda-forge kubernetes-server kubernetes-client kubernetes-helm etcd cosign actionlint
fi
