// Builds the sources that a config names. This contacts nothing.

import type { Loaded } from '../config/load.js';
import { accessLogSources } from './access-log/source.js';
import { checkSources } from './checks/source.js';
import { dockerSource } from './docker/source.js';
import { probeSource } from './http/probe.js';
import { kubernetesSource } from './kubernetes/source.js';
import { metricsSources } from './metrics/source.js';
import { prometheusSource } from './prometheus/source.js';
import { sentrySources } from './sentry/sources.js';
import type { Shared } from './shared.js';
import type { Setup, Source } from './source.js';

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
