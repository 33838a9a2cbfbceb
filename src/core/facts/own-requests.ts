// Takes the verifier's own requests, and declared health checks, off the counts that may hold them.
import { addTo } from '../numbers.js';
import { isSamePath, mightHold } from '../paths.js';
import { type Policy, sourcesOf } from '../policy.js';
import type { Tallies } from './attribution.js';
import { type Entry, isGood, isServerError } from './requests.js';
import { type Facts, liveOf } from './state.js';

/** What the verifier has sent before `live`, or after it. */
function ownEntries(facts: Facts, stage: keyof Tallies): Entry[] {
  const live = liveOf(facts) ?? Infinity;
  return facts.requests.own
    .filter(({ from }) => (from ?? 0) >= live === (stage === 'afterLive'))
    .flatMap(({ tally }) => [...tally.values()]);
}

/** Requests that were no user's, from `from` on: ours, those of ours still under way, and declared health checks. */
export function overhead(policy: Policy, facts: Facts, from: number, until: number): Map<string | null, number> {
  const earlier = from >= (liveOf(facts) ?? Infinity) ? [] : ownEntries(facts, 'beforeLive');
  const totals = new Map<string | null, number>();
  for (const { path, status, count } of [...ownEntries(facts, 'afterLive'), ...earlier])
    if (isGood({ status }) || sourcesOf(policy, 'traffic').length === 0) addTo(totals, path, count);
  for (const path of policy.traffic.ownPaths) addTo(totals, path, 1);
  for (const { healthChecksPerMs } of facts.containers.values()) {
    for (const [path, rate] of healthChecksPerMs) addTo(totals, path, Math.ceil(rate * Math.max(0, until - from)));
  }
  return totals;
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

/** Lowers the counts in `tallies`, which were served from `from` on. Returns how many good requests it took off. */
export function subtractOwn(policy: Policy, facts: Facts, tallies: Tallies, from: number): number {
  const all = [...tallies.beforeLive.values(), ...tallies.afterLive.values()];
  const [good, fast] = [all.filter(isGood), all.filter(({ status }) => status === 'fast')];
  let subtracted = 0;
  for (const [path, count] of overhead(policy, facts, from, facts.requests.lastAt)) {
    subtracted += subtract(policy, facts, good, path, count);
    subtract(policy, facts, fast, path, count);
  }
  // A 5xx of ours cancels only its own status in its own phase: a proxy's 502 at start-up must hide no later error.
  for (const stage of ['beforeLive', 'afterLive'] as const) {
    for (const { path, status, count } of ownEntries(facts, stage).filter((one) => isServerError(one))) {
      const same = [...tallies[stage].values()].filter((one) => one.status === status);
      subtract(policy, facts, same, path, count);
    }
  }
  return subtracted;
}
