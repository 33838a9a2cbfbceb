// The real requests that this release served.
import { MINUTE_MS, sumOf } from '../numbers.js';
import { wantedKeys } from '../paths.js';
import { type Policy, sourcesOf } from '../policy.js';
import { applies } from '../rules.js';
import { attribute, type Rule, type Tallies } from './attribution.js';
import { resultOf } from './check-results.js';
import { holderOfOwn, overhead, subtractOwn } from './own-requests.js';
import { type Entry, isGood, isServerError } from './requests.js';
import { countFor } from './series.js';
import { type Facts, liveOf } from './state.js';
import { syntheticEntries } from './synthetic.js';

/** How many requests of one probe can be under way at once. */
export const PROBES_IN_FLIGHT = 4;

export interface Served {
  /** Real requests with a status below 400. */
  good: number;
  /** Good answers to the GETs that prodproof sent to top the traffic up. Their 5xx answers are among the others. */
  synthetic: number;
  /** Real 5xx answers, and how many of them can be neither a probe of ours that has yet to report nor an earlier attempt's. */
  serverErrors: number;
  certainServerErrors: number;
  /** Under `alongside`, 5xx answers that may be either release's. They hold a pass up, and fail nothing. */
  unownedServerErrors: number;
  failing: Entry[];
  fast: number;
  slow: number;
  /** Good requests for each key of `traffic.paths`. */
  paths: Record<string, number>;
  pathsSeen: boolean;
  /** Good requests and 5xx answers, before subtraction, by the rule that makes them this release's. */
  rules: Record<Rule, number>;
  /** Requests of the verifier and of health checks that were taken off `good`. */
  subtracted: number;
  /** The proxy's rules whose series hold the probes. */
  probesUnder: string[];
  /** All that was counted, by route and result. */
  entries: Entry[];
  /** Requests that cannot be shown to be this release's, or to be real. */
  uncounted: number;
  /** Counting starts at `from`, and leaves nothing out from `wholeFrom` on. */
  from: number;
  wholeFrom: number;
  lastAt: number;
}

const total = (entries: Entry[]): number => sumOf(entries, ({ count }) => count);

function nothing(policy: Policy, facts: Facts): Served {
  const from = liveOf(facts) ?? policy.startedAt;
  return {
    ...{ good: 0, serverErrors: 0, certainServerErrors: 0, failing: [], fast: 0, slow: 0, subtracted: 0, uncounted: 0 },
    paths: Object.fromEntries(Object.keys(policy.traffic.paths).map((key) => [key, 0])),
    unownedServerErrors: 0,
    synthetic: 0,
    pathsSeen: false,
    probesUnder: [],
    entries: [],
    rules: { label: 0, process: 0, live: 0 },
    ...{ from, wholeFrom: from, lastAt: facts.requests.lastAt },
  };
}

const entriesOf = ({ beforeLive, afterLive }: Tallies): Entry[] => [...beforeLive.values(), ...afterLive.values()];

/** The 5xx answers that may yet turn out not to be this deploy's. */
function doubtfulServerErrors(policy: Policy, facts: Facts, mixed: Entry[], early: number): number {
  const unreported = sourcesOf(policy, 'probe', 'check').filter(({ id, role, name }) =>
    role === 'probe'
      ? (facts.reads.get(id)?.last.began ?? 0) < facts.requests.lastFailureAt
      : !resultOf(policy, facts, name),
  );
  const holdsOwn = holderOfOwn(policy, facts);
  const maybeOurs = total(mixed.filter((one) => isServerError(one) && holdsOwn(one.path)));
  const windowCanMove = liveOf(facts) === null && policy.since === null && applies(policy, 'rollbackNeedsEvidence');
  return Math.min(maybeOurs, unreported.length * PROBES_IN_FLIGHT) + (windowCanMove ? early : 0);
}

function fromCounts(policy: Policy, facts: Facts): Served {
  const served = nothing(policy, facts);
  const { clean, mixed, earlyServerErrors, ...attributed } = attribute(policy, facts);
  Object.assign(served, attributed, attributed.uncounted === 0 && { wholeFrom: attributed.from });
  const own = subtractOwn(policy, facts, mixed, served.from);
  served.subtracted = own.count;
  served.probesUnder = own.rules;
  const entries = [...entriesOf(clean), ...entriesOf(mixed)].filter(({ count }) => count > 0);
  const good = entries.filter(isGood);
  served.entries = entries;
  served.failing = entries.filter(isServerError);
  served.serverErrors = total(served.failing);
  const doubtful = doubtfulServerErrors(policy, facts, entriesOf(mixed), earlyServerErrors);
  served.certainServerErrors = Math.max(0, served.serverErrors - doubtful);
  served.good = Math.floor(total(good));
  served.fast = total(entries.filter(({ status }) => status === 'fast'));
  served.slow = total(entries.filter(({ status }) => status === 'slow'));
  for (const { path, count } of good) {
    for (const key of wantedKeys(policy, path)) served.paths[key] = (served.paths[key] ?? 0) + count;
  }
  return served;
}

/** Call at each read of the sessions. They come in batches while the overhead runs on, so the best read stands. */
export function estimateFromSessions(policy: Policy, facts: Facts, at: number): void {
  const { sessions } = facts.tracker;
  if (!sessions || sourcesOf(policy, 'traffic').length > 0) return;
  const background = Math.ceil((policy.traffic.backgroundPerMinute * (at - policy.startedAt)) / MINUTE_MS);
  const subtracted = background + sumOf(overhead(policy, facts, policy.startedAt, at), ([, count]) => count);
  const requests = countFor(sessions, 'healthy', policy.startedAt) - subtracted;
  if (requests <= facts.requests.estimate.requests) return;
  facts.requests.estimate = { requests, subtracted };
  facts.requests.lastAt = at;
}

function fromSessions(policy: Policy, facts: Facts): Served {
  const { requests: good, subtracted } = facts.requests.estimate;
  const sampled = facts.tracker.traces?.serverErrors;
  const serverErrors = sampled && sampled.from >= (liveOf(facts) ?? Infinity) ? sampled.count : 0;
  const span = { from: policy.startedAt, wholeFrom: policy.startedAt };
  return { ...nothing(policy, facts), ...span, good, subtracted, serverErrors, certainServerErrors: serverErrors };
}

function withSynthetic(facts: Facts, real: Served): Served {
  const entries = syntheticEntries(facts);
  const failing = entries.filter(isServerError);
  return {
    ...real,
    synthetic: total(entries.filter(isGood)),
    failing: [...real.failing, ...failing],
    serverErrors: real.serverErrors + total(failing),
    certainServerErrors: real.certainServerErrors + total(failing),
  };
}

/** All requests that have shown whether the release works. */
export const answeredIn = ({ good, synthetic, serverErrors }: Served): number => good + synthetic + serverErrors;

export function servedSoFar(policy: Policy, facts: Facts): Served {
  const [live, windowStart, kept] = [liveOf(facts), facts.window?.start, facts.requests.summary];
  if (kept && kept.live === live && kept.windowStart === windowStart) return kept.served;
  const served = withSynthetic(
    facts,
    (sourcesOf(policy, 'traffic').length > 0 ? fromCounts : fromSessions)(policy, facts),
  );
  facts.requests.summary = { live, windowStart, served };
  return served;
}

export const isEnough = (policy: Policy, served: Served): boolean =>
  served.good + served.synthetic >= policy.traffic.minRequests &&
  Object.entries(policy.traffic.paths).every(([key, wanted]) => (served.paths[key] ?? 0) >= wanted);

/** The time up to which every traffic source has reported. Sessions trail by up to `settle`. */
export function trafficThrough(policy: Policy, facts: Facts): number {
  const sources = sourcesOf(policy, 'traffic');
  if (sources.length === 0) return facts.requests.lastAt - policy.tracker.settleMs;
  const good = sources.map(({ id }) => facts.reads.get(id)?.good);
  return Math.min(...good.map((seen) => (seen?.kind === 'requests' ? seen.through : 0)));
}
