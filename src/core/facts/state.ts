// Facts are the observations of a run, folded. Their size does not grow with the number of polls.
import type { Observation, Observed } from '../observations.js';
import type { FleetFacts } from './containers.js';
import type { ProbeFacts } from './probes.js';
import { noRequests, type RequestFacts } from './requests.js';
import type { Served } from './served.js';
import { noTracker, type TrackerFacts } from './tracker.js';

export interface Window {
  start: number;
  /** `containers` is their creation; `lookback` is a fixed time before the run. */
  basis: 'since' | 'containers' | 'lookback';
}

/** The end of the observation phase: the traffic that the verdict will be about. */
export interface Cut {
  at: number;
  served: Served;
}

export interface Reads {
  last: Observation;
  /** The newest observation that is no gap. */
  good?: Observation;
  gaps: number;
  notes: Set<string>;
}

export interface Facts {
  reads: Map<string, Reads>;
  probes: Map<string, ProbeFacts>;
  fleets: Map<string, FleetFacts>;
  requests: RequestFacts;
  tracker: TrackerFacts;
  checks: Map<string, Observed<'check'>>;
  /** Provisional until `live`, and null until the containers have been read. */
  window: Window | null;
  live: number | null;
  cut: Cut | null;
  /** When the reads after settling were all in. Probes and containers must pass once more after it. */
  closingAt: number | null;
  interrupt: Observed<'interrupt'> | null;
}

export const noFacts = (): Facts => ({
  reads: new Map(),
  probes: new Map(),
  fleets: new Map(),
  requests: noRequests(),
  tracker: noTracker(),
  checks: new Map(),
  window: null,
  live: null,
  cut: null,
  closingAt: null,
  interrupt: null,
});
