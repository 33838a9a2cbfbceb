// Builds the sources that a config names. This contacts nothing.
import { checkSources } from '../checks/source.js';
import type { Loaded } from '../config/load.js';
import { namedIn, trackerOf } from '../config/vendors.js';
import type { Shared } from '../kit/shared.js';
import type { Setup, Source } from '../kit/source.js';
import { runSourcesOf, type TrafficSource } from '../kit/traffic/source.js';
import { probeSource } from '../probes/probe.js';
import { syntheticSource } from '../probes/synthetic.js';
import { DEFAULT_OUT } from '../store/layout.js';
import { lastRunSource } from './last-run.js';

const LONGEST_REQUEST_MS = 30_000;

export type RunSetup = Loaded & Omit<Setup, 'config'>;

/** A request that hangs leaves time to try again. */
export const setupOf = (loaded: Loaded, shared: Shared): RunSetup => ({
  ...loaded,
  shared,
  requestTimeoutMs: Math.min(LONGEST_REQUEST_MS, Math.ceil(loaded.config.timeout / 3)),
});

export async function openTraffic(setup: RunSetup): Promise<TrafficSource[]> {
  const [named] = namedIn('traffic', setup.config.traffic);
  return named ? named.vendor.open(named.section, setup) : [];
}

/** `out` is the folder for records, whose ledger is a source too. */
export async function openSources(setup: RunSetup, out = DEFAULT_OUT): Promise<Source[]> {
  const { config } = setup;
  const sources = config.probes.map((probe, index) => probeSource(probe, `probe:${index}`, setup));
  for (const [index, entry] of config.containers.entries()) {
    for (const { vendor, section } of namedIn('platform', entry))
      sources.push(await vendor.open(section, { id: `${vendor.key}:${index}`, image: entry.image }, setup));
  }
  const tracker = trackerOf(config);
  sources.push(...runSourcesOf(await openTraffic(setup)), ...(await tracker.vendor.open(tracker.section, setup)));
  if (config.traffic.synthetic) sources.push(syntheticSource(config.traffic.synthetic, config.probes, setup));
  return [...sources, lastRunSource(out, config.service), ...checkSources(config.checks, setup)];
}
