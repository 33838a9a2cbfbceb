// The real requests that this release served.
import { addTo, MINUTE_MS, SECOND_MS, sumOf } from '../numbers.js';
import { isSamePath, mightHold, mightHoldOwn, wantedKeys } from '../paths.js';
import { type Policy, sourcesOf } from '../policy.js';
import {
  add,
  type Entry,
  isGood,
  isServerError,
  type ProcessFacts,
  STAGES,
  type Stage,
  type Tally,
} from './requests.js';
import { countFor } from './series.js';
import type { Facts } from './state.js';

/** `process_start_time_seconds` is often rounded to a second. */
const START_SLACK_MS = SECOND_MS;
/** How many requests of one probe can be under way at once. */
export const PROBES_IN_FLIGHT = 4;

type Rule = 'label' | 'process' | 'live';

export interface Served {
  /** Real requests with a status below 400. */
  good: number;
  /** Real 5xx answers, and how many of them cannot be a probe of ours that has yet to report. */
  serverErrors: number;
  certainServerErrors: number;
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
  /** Requests that cannot be shown to be this release's, or to be real. */
  uncounted: number;
  /** Counting starts at `from`, and leaves nothing out from `wholeFrom` on. */
  from: number;
  wholeFrom: number;
  lastAt: number;
}

function ruleFor(
  policy: Policy,
  { live, window }: Facts,
  server: ProcessFacts,
  stage: Stage,
  entry: Entry,
): Rule | null {
  if (stage === 'late') return entry.labelled ? 'label' : 'live';
  if (!window) return null;
  const young = server.startedAt !== null && server.startedAt >= window.start - START_SLACK_MS;
  if (entry.labelled) {
    // A labelled counter may hold days of requests, from before the window or from an earlier deploy of this release.
    const inWindow = stage !== 'backlog' || young || (server.startedAt === null && window.basis === 'containers');
    return inWindow ? 'label' : null;
  }
  // A process that was gone by `live` was the release before, however young.
  return young && live !== null && (server.lastSeenAt >= live || (server.startedAt ?? 0) >= policy.startedAt)
    ? 'process'
    : null;
}

/** Rows that may hold probes and health checks which this run did not see, and so cannot subtract. */
function isDoubtful(policy: Policy, stage: Stage, { path, status }: Entry): boolean {
  if (stage === 'late' || !mightHoldOwn(policy, path)) return false;
  return status === 503 || (stage !== 'early' && (isGood(status) || status === 'fast'));
}

/** Takes up to `count` requests to `path` off the entries that may hold them, and returns how many. */
function subtract(policy: Policy, facts: Facts, entries: Entry[], path: string | null, count: number): number {
  for (const label of facts.requests.ignoredLabels) if (isSamePath(label, path)) return 0;
  const exact = entries.filter((entry) => isSamePath(entry.path, path));
  let left = count;
  for (const entry of exact.length > 0 ? exact : entries.filter((one) => mightHold(policy, one.path, path))) {
    const taken = Math.min(left, entry.count);
    entry.count -= taken;
    left -= taken;
  }
  return count - left;
}

/** Requests that were no user's, from `from` on: ours, those of ours still under way, and declared health checks. */
function overhead(policy: Policy, facts: Facts, from: number, until: number): [path: string | null, count: number][] {
  const { own } = facts.requests;
  const sent = [...own.late.values(), ...(facts.live !== null && from >= facts.live ? [] : own.early.values())];
  const totals = new Map<string | null, number>();
  for (const { path, status, count } of sent)
    if (isGood(status) || sourcesOf(policy, 'traffic').length === 0) addTo(totals, path, count);
  for (const path of policy.traffic.ownPaths) addTo(totals, path, 1);
  for (const { healthChecksPerMs } of facts.fleets.values()) {
    for (const [path, rate] of healthChecksPerMs) addTo(totals, path, Math.ceil(rate * Math.max(0, until - from)));
  }
  return [...totals];
}

const total = (entries: Entry[]): number => sumOf(entries, ({ count }) => count);

function nothing(policy: Policy, facts: Facts): Served {
  const from = facts.live ?? policy.startedAt;
  return {
    ...{ good: 0, serverErrors: 0, certainServerErrors: 0, failing: [], fast: 0, slow: 0, subtracted: 0, uncounted: 0 },
    paths: Object.fromEntries(Object.keys(policy.traffic.paths).map((key) => [key, 0])),
    pathsSeen: false,
    rules: { label: 0, process: 0, live: 0 },
    ...{ from, wholeFrom: from, lastAt: facts.requests.lastAt },
  };
}

/** Sorts every entry into this release's or nobody's. */
function attribute(policy: Policy, facts: Facts, served: Served): Record<'early' | 'late', Tally> {
  const ours: Record<'early' | 'late', Tally> = { early: new Map(), late: new Map() };
  for (const server of facts.requests.processes.values()) {
    for (const stage of STAGES) {
      for (const entry of server[stage].values()) {
        const doubtful = !facts.requests.filtered && isDoubtful(policy, stage, entry);
        const rule = doubtful ? null : ruleFor(policy, facts, server, stage, entry);
        const counts = isGood(entry.status) || isServerError(entry.status) ? entry.count : 0;
        served.pathsSeen ||= entry.path !== null;
        if (!rule) {
          served.uncounted += counts;
          continue;
        }
        served.rules[rule] += counts;
        add(ours[stage === 'late' ? 'late' : 'early'], { ...entry, labelled: false });
        const since = stage === 'backlog' ? (server.startedAt ?? facts.window?.start) : server.firstSeenAt;
        if (stage !== 'late') served.from = Math.min(served.from, since ?? served.from);
      }
    }
  }
  if (served.uncounted === 0) served.wholeFrom = served.from;
  return ours;
}

function fromCounts(policy: Policy, facts: Facts): Served {
  const served = nothing(policy, facts);
  const ours = attribute(policy, facts, served);
  const pick = (wanted: (status: Entry['status']) => boolean, stages = [ours.early, ours.late]): Entry[] =>
    stages.flatMap((tally) => [...tally.values()].filter(({ status }) => wanted(status)));
  const good = pick(isGood);
  const fast = pick((status) => status === 'fast');
  const { filtered, own, lastAt, lastFailureAt } = facts.requests;
  if (!filtered) {
    for (const [path, count] of overhead(policy, facts, served.from, lastAt)) {
      served.subtracted += subtract(policy, facts, good, path, count);
      subtract(policy, facts, fast, path, count);
    }
    // A 5xx of ours cancels only its own status in its own phase: a proxy's 502 at start-up must hide no later error.
    for (const stage of ['early', 'late'] as const) {
      for (const { path, status, count } of own[stage].values()) {
        if (isServerError(status))
          subtract(
            policy,
            facts,
            pick((one) => one === status, [ours[stage]]),
            path,
            count,
          );
      }
    }
  }
  served.failing = pick(isServerError).filter(({ count }) => count > 0);
  const unreported = sourcesOf(policy, 'probe', 'check').filter(({ id, role }) =>
    role === 'probe' ? (facts.reads.get(id)?.last.began ?? 0) < lastFailureAt : !facts.checks.has(id),
  );
  const ambiguous = filtered ? 0 : total(served.failing.filter(({ path }) => mightHoldOwn(policy, path)));
  served.serverErrors = total(served.failing);
  served.certainServerErrors = served.serverErrors - Math.min(ambiguous, unreported.length * PROBES_IN_FLIGHT);
  served.good = Math.floor(total(good));
  served.fast = total(fast);
  served.slow = total(pick((status) => status === 'slow'));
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
  const serverErrors = sampled && facts.live !== null && sampled.from >= facts.live ? sampled.count : 0;
  const span = { from: policy.startedAt, wholeFrom: policy.startedAt };
  return { ...nothing(policy, facts), ...span, good, subtracted, serverErrors, certainServerErrors: serverErrors };
}

export function servedSoFar(policy: Policy, facts: Facts): Served {
  facts.requests.summary ??= (sourcesOf(policy, 'traffic').length > 0 ? fromCounts : fromSessions)(policy, facts);
  return facts.requests.summary;
}

export const isEnough = (policy: Policy, served: Served): boolean =>
  served.good >= policy.traffic.minRequests &&
  Object.entries(policy.traffic.paths).every(([key, wanted]) => (served.paths[key] ?? 0) >= wanted);

/** The time up to which every traffic source has reported. Sessions trail by up to `settle`. */
export function trafficThrough(policy: Policy, facts: Facts): number {
  const sources = sourcesOf(policy, 'traffic');
  if (sources.length === 0) return facts.requests.lastAt - policy.tracker.settleMs;
  const good = sources.map(({ id }) => facts.reads.get(id)?.good);
  return Math.min(...good.map((seen) => (seen?.kind === 'requests' ? seen.through : 0)));
}
