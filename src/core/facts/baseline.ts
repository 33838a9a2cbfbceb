// What is normal for the service, from the best of the baselines that could be read.
import type { Normal } from '../comparison/normal.js';
import { type Past, pastOf, type Recorded, STRONG_REQUESTS, withRequestsOf } from '../comparison/past.js';
import { MINUTE_MS, sumOf } from '../numbers.js';
import type { Observed } from '../observations.js';
import { type Policy, type SourceInfo, sourcesOf } from '../policy.js';
import { addRange, type Range, since } from '../ranges.js';
import { errorsInWindow, eventsFrom, windowStartOf } from './errors.js';
import { servedSoFar } from './served.js';
import type { Facts } from './state.js';
import { currentMembers } from './window.js';

/** With fewer requests than this, the release alongside gives way to a larger past. */
const ENOUGH_ALONGSIDE = 1000;

export interface Baseline {
  /** The one that the record names. */
  main: Past | null;
  /** The one that routes, 4xx answers and response times are compared with. */
  detailed: Past | null;
  /** The usual rates of 5xx answers, and of the tracker's errors. */
  failed: Normal | null;
  errors: Normal | null;
  /** Whether any past shows an error, also one that is too small to give a rate. */
  hadErrors: boolean;
  all: Past[];
}

export function needsBaseline(policy: Policy, facts: Facts): boolean {
  const { budget, byDefault } = policy.errors;
  if (policy.compare || budget !== null) return true;
  return byDefault === true && servedSoFar(policy, facts).serverErrors + errorsInWindow(policy, facts).total > 0;
}

export const unheardBaselines = (policy: Policy, facts: Facts): SourceInfo[] =>
  sourcesOf(policy, 'baseline').filter(({ id }) => !facts.reads.has(id));

export const unreadBaselines = (policy: Policy, facts: Facts): SourceInfo[] =>
  sourcesOf(policy, 'baseline').filter(({ id }) => facts.reads.has(id) && !facts.reads.get(id)?.good);

type Read = Observed<'baseline'> & { name: string };

const readsOf = (policy: Policy, facts: Facts): Read[] =>
  sourcesOf(policy, 'baseline').flatMap(({ id, name }) => {
    const good = facts.reads.get(id)?.good;
    return good?.kind === 'baseline' ? { ...good, name } : [];
  });

/** When this release may have been serving before the window, as any source shows it. */
function earlierAttempts(policy: Policy, facts: Facts, reads: Read[]): Range[] {
  const start = eventsFrom(windowStartOf(policy, facts));
  const errors = (facts.tracker.errors?.buckets ?? []).filter(({ until }) => until <= start);
  return [
    ...reads.flatMap(({ attempts }) => attempts),
    ...errors.map(({ from, until }) => ({ from: from - MINUTE_MS, until: until + MINUTE_MS })),
  ].reduce(addRange, []);
}

/** From when on only this release can have served: the window's start, or the creation of its newest container. */
function aloneFrom(policy: Policy, facts: Facts): number {
  const created = currentMembers(policy, facts).map(({ createdAt }) => createdAt);
  return Math.min(windowStartOf(policy, facts), created.length > 0 ? Math.max(...created) : Infinity);
}

/** Labels tell the releases apart, but a proxy's 502 has none. So an attempt's time is left out too, if enough remains. */
function trafficPast(read: Read, attempts: Range[], ownFrom: number): Past {
  if (read.releases.length === 0) return pastOf(read, read.name, [...attempts, since(ownFrom + 1)]);
  const past = pastOf(read, read.name, attempts);
  return (past.requests >= STRONG_REQUESTS && past.traffic) || past.ofThisRelease === 0
    ? past
    : pastOf(read, read.name, []);
}

function recordedPasts(reads: Read[], attempts: Range[], ownFrom: number): Past[] {
  const of = (origin: Read['origin']): Read | undefined => reads.find((one) => one.origin === origin);
  const [counted, tracked, ran] = [of('traffic'), of('tracker'), of('run')];
  const traffic = counted && trafficPast(counted, attempts, ownFrom);
  const measured = tracked && traffic?.failed ? withRequestsOf(tracked, traffic.series) : tracked;
  const tracker = tracked && measured && pastOf(measured, tracked.name, [], traffic?.outages);
  return [traffic, tracker, ran && pastOf(ran, ran.name, [])].filter((past) => past !== undefined);
}

const recordedCache = new WeakMap<Facts, { key: string; pasts: Past[] }>();
const alongsideCache = new WeakMap<Facts, { key: unknown; past: Past }>();

function alongsideOf(policy: Policy, facts: Facts): Past {
  const { names, series, tally } = facts.alongside;
  const key = sumOf(tally.values(), ({ count }) => count);
  const kept = alongsideCache.get(facts);
  if (kept?.key === key) return kept.past;
  const slices = [{ from: series[0]?.from ?? 0, until: series.at(-1)?.until ?? 0, rows: [...tally.values()] }];
  const recorded: Recorded = { origin: 'alongside', series, slices, releases: [...names] };
  const past = pastOf(recorded, sourcesOf(policy, 'traffic')[0]?.name ?? '', []);
  alongsideCache.set(facts, { key, past });
  return past;
}

function pastsOf(policy: Policy, facts: Facts): Past[] {
  const [reads, start] = [readsOf(policy, facts), aloneFrom(policy, facts)];
  const attempts = earlierAttempts(policy, facts, reads);
  const key = JSON.stringify([reads.map(({ source, at }) => [source, at]), attempts, start]);
  const kept = recordedCache.get(facts);
  const pasts = kept?.key === key ? kept.pasts : recordedPasts(reads, attempts, start);
  recordedCache.set(facts, { key, pasts });
  if (!policy.alongside) return pasts;
  const other = alongsideOf(policy, facts);
  const isBest = other.requests >= ENOUGH_ALONGSIDE || pasts.every(({ requests }) => requests <= other.requests);
  return isBest ? [other, ...pasts] : [...pasts, other];
}

const higher = (one: Normal | null | undefined, other: Normal | null | undefined): Normal | null =>
  (one && (!other || one.rate >= other.rate) ? one : other) ?? null;

function bestOf(all: Past[]): Baseline {
  const main = all.find(({ failed, errors }) => failed ?? errors) ?? null;
  const counted = all.find(({ failed }) => failed)?.failed;
  const tracked = all.find(({ errors }) => errors)?.errors;
  // A tracker does not see every 5xx, and a 5xx is often one of its errors too.
  const failed = main?.failed ?? higher(tracked, counted);
  // A run of the release alongside is too short to show how long bursts can be.
  const burst = Math.max(failed?.burst ?? 1, all.find(({ origin }) => origin === 'traffic')?.failed?.burst ?? 1);
  const errors = higher(tracked, failed);
  return {
    main,
    detailed: all.find(({ traffic }) => traffic) ?? null,
    failed: failed && { ...failed, burst },
    errors: errors && { ...errors, burst: Math.max(errors.burst, burst) },
    hadErrors: all.some(({ series }) => series.some((step) => step.failed || step.errors)),
    all,
  };
}

const kept = new WeakMap<Facts, { absorbed: number; windowStart?: number; baseline: Baseline }>();

/** One verdict asks for it many times, so it is worked out once for each observation. */
export function baselineOf(policy: Policy, facts: Facts): Baseline {
  const [known, { absorbed }, windowStart] = [kept.get(facts), facts, facts.window?.start];
  if (known?.absorbed === absorbed && known.windowStart === windowStart) return known.baseline;
  const pasts = pastsOf(policy, facts);
  const isSame =
    known?.baseline.all.length === pasts.length && pasts.every((past, index) => past === known.baseline.all[index]);
  const baseline = isSame ? known.baseline : bestOf(pasts);
  kept.set(facts, { absorbed, windowStart, baseline });
  return baseline;
}
