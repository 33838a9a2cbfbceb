// Builds the sources that a config names. This contacts nothing.

import { checkSources } from '../checks/source.js';
import type { Loaded } from '../config/load.js';
import type { Shared } from '../kit/shared.js';
import type { Setup, Source } from '../kit/source.js';
import { probeSource } from '../probes/probe.js';
import { accessLogSources } from '../vendors/access-log/source.js';
import { dockerSource } from '../vendors/docker/source.js';
import { kubernetesSource } from '../vendors/kubernetes/source.js';
import { metricsSources } from '../vendors/metrics/source.js';
import { prometheusSource } from '../vendors/prometheus/source.js';
import { sentrySources } from '../vendors/sentry/sources.js';

const LONGEST_REQUEST_MS = 30_000;

/** A request that hangs leaves time to try again. */
export const setupOf = (loaded: Loaded, shared: Shared): Setup => ({
  ...loaded,
  shared,
  requestTimeoutMs: Math.min(LONGEST_REQUEST_MS, Math.ceil(loaded.config.timeout / 3)),
});

const probeSources = (setup: Setup): Source[] =>
  setup.config.probes.map((probe, index) => probeSource(probe, `probe:${index}`, setup));

async function containerSources(setup: Setup): Promise<Source[]> {
  const sources: Source[] = [];
  for (const [index, { docker, kubernetes, image }] of setup.config.containers.entries()) {
    if (docker) sources.push(dockerSource(docker, image, `docker:${index}`, setup));
    if (kubernetes) sources.push(await kubernetesSource(kubernetes, image, `kubernetes:${index}`, setup));
  }
  return sources;
}

function trafficSources(setup: Setup): Source[] {
  const { metrics, prometheus, accessLog } = setup.config.traffic;
  if (metrics) return metricsSources(metrics, setup);
  if (prometheus) return [prometheusSource(prometheus, setup)];
  return accessLog ? accessLogSources(accessLog, setup) : [];
}

export async function openSources(setup: Setup): Promise<Source[]> {
  return [
    ...probeSources(setup),
    ...(await containerSources(setup)),
    ...trafficSources(setup),
    ...sentrySources(setup),
    ...checkSources(setup),
  ];
}
