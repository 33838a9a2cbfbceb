// Takes the verifier's own requests, and declared health checks and monitors, off the counts that hold them.
// prodproof knows what it sent, so its probes are the control: they must show somewhere, or not be counted at all.
import { addTo, getOrCreate, MINUTE_MS, sumOf } from '../numbers.js';
import { isIgnored, isRuleAbove, isSamePath, mightHold, mightHoldOwn } from '../paths.js';
import { type Policy, sourcesOf } from '../policy.js';
import { applies } from '../rules.js';
import type { Tallies } from './attribution.js';
import { type Entry, isGood, isServerError } from './requests.js';
import { type Facts, liveOf } from './state.js';

/** A series with less than this share of the probes that it could have counted is not where they land. */
const LEAST_SHARE_OF_PROBES = 0.5;
const PROBES_TO_TELL = 10;

/** What the verifier has sent before `live`, or after it. */
function ownEntries(facts: Facts, stage: keyof Tallies): Entry[] {
  const live = liveOf(facts) ?? Infinity;
  return facts.requests.own
    .filter(({ from }) => (from ?? 0) >= live === (stage === 'afterLive'))
    .flatMap(({ tally }) => [...tally.values()]);
}

/** Our requests from `from` on, by path, with one more for each that may still be under way. */
function ownCounts(policy: Policy, facts: Facts, from: number): Map<string | null, number> {
  const earlier = from >= (liveOf(facts) ?? Infinity) ? [] : ownEntries(facts, 'beforeLive');
  const totals = new Map<string | null, number>();
  for (const { path, status, count } of [...ownEntries(facts, 'afterLive'), ...earlier])
    if (isGood({ status }) || sourcesOf(policy, 'traffic').length === 0) addTo(totals, path, count);
  for (const path of policy.traffic.ownPaths) addTo(totals, path, 1);
  return totals;
}

/** Requests that were no user's, from `from` on: ours, and declared health checks. */
export function overhead(policy: Policy, facts: Facts, from: number, until: number): Map<string | null, number> {
  const totals = ownCounts(policy, facts, from);
  for (const { healthChecksPerMs } of facts.containers.values()) {
    for (const [path, rate] of healthChecksPerMs) addTo(totals, path, Math.ceil(rate * Math.max(0, until - from)));
  }
  return totals;
}

const isCountedApart = ({ requests }: Facts, path: string | null): boolean =>
  [...requests.ignoredLabels].some((label) => isSamePath(label, path));

/** The probed paths that no series is named after, nor one that a proxy has stripped a prefix from. */
function unseenProbes(policy: Policy, facts: Facts): string[] {
  const { probedPaths, ignoredLabels, processes } = facts.requests;
  if (!applies(policy, 'probesAreTheControl')) return [];
  const isNamed = (path: string): boolean =>
    [...ignoredLabels].some((label) => path.endsWith(label)) ||
    [...processes.values()].some(({ slices }) =>
      slices.some(({ tally }) => [...tally.values()].some((entry) => isSamePath(entry.path, path))),
    );
  return [...probedPaths].filter((path) => !isNamed(path));
}

/** Tells whether requests of ours may be among those with a label. */
export function holderOfOwn(policy: Policy, facts: Facts): (label: string | null) => boolean {
  const unseen = unseenProbes(policy, facts);
  const known = new Map<string | null, boolean>();
  return (label) =>
    getOrCreate(known, label, () => mightHoldOwn(policy, label) || unseen.some((path) => isRuleAbove(label, path)));
}

function takeOff(entries: Entry[], count: number): number {
  let left = count;
  for (const entry of entries) {
    const taken = Math.min(left, entry.count);
    entry.count -= taken;
    left -= taken;
  }
  return count - left;
}

/** The entries that are named after `path`, or else those whose name does not rule it out. */
function holdersOf(policy: Policy, facts: Facts, entries: Entry[], path: string | null): Entry[] {
  if (isCountedApart(facts, path)) return [];
  const exact = entries.filter((entry) => isSamePath(entry.path, path));
  return exact.length > 0 ? exact : entries.filter((one) => mightHold(policy, one.path, path));
}

/** A handler that is named after a health path, as `core:ready` is after `/ready`, serves only health checks. */
function isHealthHandler(policy: Policy, label: string | null, path: string): boolean {
  if (label === null || label.startsWith('/') || !isIgnored(policy, path)) return false;
  return label
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .includes(path.slice(path.lastIndexOf('/') + 1).toLowerCase());
}

/** The share of the time since `from` that the sources have reported. Prometheus trails by a scrape. */
function reportedShare({ requests }: Facts, from: number): number {
  const sentUntil = Math.max(from, ...requests.own.map(({ to }) => to));
  return sentUntil > from ? Math.min(1, Math.max(0, requests.lastAt - from) / (sentUntil - from)) : 1;
}

/** Monitors ask for the health page as the probes do, so they land where no path shows, or under the probes' rules. */
function subtractMonitors({ traffic }: Policy, entries: Entry[], rules: string[], ms: number): number {
  const count = Math.ceil(((traffic.monitorsPerMinute ?? 0) * Math.max(0, ms)) / MINUTE_MS);
  return takeOff(
    entries.filter(({ path }) => path === null || rules.includes(path)),
    count,
  );
}

export interface Subtracted {
  /** How many good requests were taken off. */
  count: number;
  /** The proxy's rules under which the probes were found. */
  rules: string[];
}

/** Lowers the counts in `tallies`, which were served from `from` on. */
export function subtractOwn(policy: Policy, facts: Facts, tallies: Tallies, from: number): Subtracted {
  const all = [...tallies.beforeLive.values(), ...tallies.afterLive.values()];
  const [good, fast] = [all.filter(isGood), all.filter(({ status }) => status === 'fast')];
  const [unseen, probes] = [unseenProbes(policy, facts), ownCounts(policy, facts, from)];
  const found: Subtracted = { count: 0, rules: [] };
  for (const [path, count] of overhead(policy, facts, from, facts.requests.lastAt)) {
    const isUnseen = path !== null && unseen.includes(path);
    const handlers = good.filter((one) => isUnseen && isHealthHandler(policy, one.path, path));
    const taken =
      handlers.length > 0
        ? takeOff(handlers, Number.MAX_SAFE_INTEGER)
        : takeOff(holdersOf(policy, facts, good, path), count);
    found.count += taken;
    takeOff(holdersOf(policy, facts, fast, path), count);
    if (!isUnseen || handlers.length > 0) continue;

    // Declared health checks go straight to the container, so only probes land under a proxy's rule.
    const sent = (probes.get(path) ?? 0) - taken;
    const above = good.filter((one) => isRuleAbove(one.path, path));
    const due = sent * reportedShare(facts, Math.max(from, policy.startedAt));
    const isElsewhere = due >= PROBES_TO_TELL && sumOf(above, (one) => one.count) < LEAST_SHARE_OF_PROBES * due;
    if (sent <= 0 || isElsewhere) continue;
    found.rules.push(...above.flatMap((one) => one.path ?? []));
    found.count += takeOff(above, sent);
    takeOff(
      fast.filter((one) => isRuleAbove(one.path, path)),
      sent,
    );
  }
  const countedMs = facts.requests.lastAt - from;
  found.count += subtractMonitors(policy, good, found.rules, countedMs);
  subtractMonitors(policy, fast, found.rules, countedMs);
  // A 5xx of ours cancels only its own status in its own phase: a proxy's 502 at start-up must hide no later error.
  for (const stage of ['beforeLive', 'afterLive'] as const) {
    for (const { path, status, count } of ownEntries(facts, stage).filter(isServerError)) {
      const same = [...tallies[stage].values()].filter((one) => one.status === status);
      const above = same.filter((one) => path !== null && unseen.includes(path) && isRuleAbove(one.path, path));
      takeOff([...holdersOf(policy, facts, same, path), ...above], count);
    }
  }
  return { ...found, rules: [...new Set(found.rules)] };
}
