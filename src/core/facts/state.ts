// Facts are the observations of a run, folded. Their size does not grow with the number of polls.
// A fact keeps its source and its time. Whether it speaks for this release is worked out when it is judged.
import type { Observation, Observed } from '../observations.js';
import type { Range } from '../ranges.js';
import type { ContainerFacts } from './containers.js';
import type { OtherRelease } from './other-release.js';
import type { ProbeFacts } from './probes.js';
import type { RequestFacts } from './requests.js';
import type { Served } from './served.js';
import type { SyntheticFacts } from './synthetic.js';
import type { TrackerFacts } from './tracker.js';

export interface Window {
  start: number;
  /** `containers` is their creation; `lookback` is a fixed time before the run. */
  basis: 'since' | 'containers' | 'lookback';
}

/** The end of the observation phase, with the traffic that the verdict will be about. */
export interface ObservationEnd {
  at: number;
  served: Served;
  /** Events that the tracker had accepted by then. They must all become readable. */
  acceptedEvents?: number;
  /** When the sessions first reached a bucket that began after it. Only rules 1 use this. */
  sessionsCaughtUpAt?: number;
}

/**
 * In `closing`, the reads after settling are all in, and probes and containers must pass once more.
 * `later` are the counts at some times after `end`, oldest first, in case its requests prove too few for their errors.
 */
export type Phase =
  | { name: 'start-up' }
  | { name: 'observation'; live: number }
  | { name: 'settling'; live: number; end: ObservationEnd; later: ObservationEnd[] }
  | { name: 'closing'; live: number; end: ObservationEnd; later: ObservationEnd[]; since: number };

export interface Reads {
  last: Observation;
  /** The newest observation that is no gap. */
  good?: Observation;
  gaps: number;
  notes: Set<string>;
}

export interface Facts {
  /** How many observations they hold. */
  absorbed: number;
  phase: Phase;
  /** It can move until the release is live, and is null until the containers have been read. */
  window: Window | null;
  /** When the verifier stood still: it was suspended, or overloaded. */
  pauses: Range[];
  /** Those times, and the ones in which it could not reach a probe's URL. */
  unwatched: Range[];
  interrupt: Observed<'interrupt'> | null;
  /** These four are by the id of the source. */
  reads: Map<string, Reads>;
  probes: Map<string, ProbeFacts>;
  containers: Map<string, ContainerFacts>;
  checks: Map<string, Observed<'check'>>;
  requests: RequestFacts;
  synthetic: SyntheticFacts | null;
  alongside: OtherRelease;
  tracker: TrackerFacts;
}

export const liveOf = ({ phase }: Facts): number | null => (phase.name === 'start-up' ? null : phase.live);
export const observationEndOf = ({ phase }: Facts): ObservationEnd | null => ('end' in phase ? phase.end : null);
