// Builds the sources that a config names. This contacts nothing.
import type { Loaded } from '../config/load.js';
import { dockerSource } from './docker/source.js';
import { probeSource } from './http/probe.js';
import { metricsSources } from './metrics/source.js';
import { sentrySources } from './sentry/sources.js';
import type { Shared } from './shared.js';
import type { Setup, Source } from './source.js';

const LONGEST_REQUEST_MS = 30_000;

/** A request that hangs leaves time to try again. */
export const setupOf = (loaded: Loaded, shared: Shared): Setup => ({
  ...loaded,
  shared,
  requestTimeoutMs: Math.min(LONGEST_REQUEST_MS, loaded.config.timeout / 3),
});

export const probeSources = (setup: Setup): Source[] =>
  setup.config.probes.map((probe, index) => probeSource(probe, `probe:${index}`, setup));

export async function containerSources(setup: Setup): Promise<Source[]> {
  return setup.config.containers.flatMap(({ docker, image }, index) =>
    docker ? dockerSource(docker, image, `docker:${index}`, setup) : [],
  );
}

export function trafficSources(setup: Setup): Source[] {
  const { metrics } = setup.config.traffic;
  return metrics ? metricsSources(metrics, setup) : [];
}

export async function openSources(setup: Setup): Promise<Source[]> {
  return [
    ...probeSources(setup),
    ...(await containerSources(setup)),
    ...trafficSources(setup),
    ...sentrySources(setup),
  ];
}
