// One baseline, without what must not excuse a release: outages, and the release itself.
import { joinDurations, p95Of } from '../durations.js';
import { sumOf } from '../numbers.js';
import type { Durations, ReadingOf, Step } from '../observations.js';
import { overlaps, type Range } from '../ranges.js';
import type { Sample } from '../statistics.js';
import { burstOf, type Normal, normalOf, totalOf } from './normal.js';
import { outagesIn } from './outages.js';
import { requestsIn, type Traffic, trafficOf } from './traffic.js';

/** Fewer requests than this say nothing about what is normal. */
export const FEWEST_REQUESTS = 100;
/** Below this, a baseline's own chance is a large part of the allowed rise. */
export const STRONG_REQUESTS = 2000;
/** A slice whose 95th percentile is this many times that of the quicker slices was an incident. */
const SLOW_SPELL = 2;

export type Origin = ReadingOf<'baseline'>['origin'] | 'alongside';
export type Recorded = Pick<ReadingOf<'baseline'>, 'series' | 'slices' | 'releases'> & { origin: Origin };

export interface Past extends Range {
  origin: Origin;
  /** The name of its source. */
  name: string;
  releases: string[];
  /** The steps that count. */
  series: Step[];
  requests: number;
  /** The usual rates of 5xx answers and of the tracker's errors. Null where it cannot show one. */
  failed: Normal | null;
  errors: Normal | null;
  /** Null if it shows no statuses. */
  traffic: Traffic | null;
  slices: Traffic[];
  durations: Durations;
  outages: Range[];
  /** The requests that were left out because this release may have served them. */
  ofThisRelease: number;
}

const samplesOf = (series: Step[], key: 'failed' | 'errors'): (Sample & Range)[] =>
  series.flatMap(({ from, until, requests, [key]: bad }) => (bad === undefined ? [] : { from, until, requests, bad }));

function normalIn(series: Step[], key: 'failed' | 'errors'): Normal | null {
  const samples = samplesOf(series, key);
  const total = totalOf(samples);
  return total.requests >= FEWEST_REQUESTS ? normalOf(total, burstOf(samples)) : null;
}

const outside = <Item extends Range>(items: Item[], ranges: Range[]): Item[] =>
  items.filter((item) => !ranges.some((range) => overlaps(item, range)));

function usualDurations(slices: Traffic[]): Durations {
  const timed = slices
    .flatMap(({ all: { durations } }) => ({ durations, ms: p95Of(durations)?.ms }))
    .filter(({ ms }) => ms);
  const quick = timed.map(({ ms = 0 }) => ms).sort((a, b) => a - b)[Math.floor(timed.length / 4)] ?? 0;
  return joinDurations(timed.filter(({ ms = 0 }) => ms <= SLOW_SPELL * quick).map(({ durations }) => durations));
}

/** `ownTimes` are those in which this release may have been serving, unseen by the source. */
export function pastOf(recorded: Recorded, name: string, ownTimes: Range[], knownOutages: Range[] = []): Past {
  const others = outside(recorded.series, ownTimes);
  const found =
    recorded.origin === 'run' ? [] : outagesIn(samplesOf(others, recorded.origin === 'tracker' ? 'errors' : 'failed'));
  const series = outside(others, [...found, ...knownOutages]);
  const kept = outside(outside(recorded.slices, ownTimes), recorded.slices.length > 1 ? found : []);
  const slices = kept.map(({ rows }) => trafficOf(rows));
  const traffic = trafficOf(kept.flatMap(({ rows }) => rows));
  const requestsOf = (steps: Step[]): number => sumOf(steps, ({ requests }) => requests);
  return {
    ...{ origin: recorded.origin, name, releases: recorded.releases, series, slices, outages: found },
    from: series[0]?.from ?? 0,
    until: series.at(-1)?.until ?? 0,
    requests: requestsOf(series),
    failed: normalIn(series, 'failed'),
    errors: normalIn(series, 'errors'),
    traffic: requestsIn(traffic.all) >= FEWEST_REQUESTS ? traffic : null,
    durations: usualDurations(slices),
    ofThisRelease: requestsOf(recorded.series) - requestsOf(others),
  };
}

/** The tracker's errors over the requests that a traffic source counted in the same time. */
export function withRequestsOf(tracker: Recorded, traffic: Step[]): Recorded {
  const series = traffic.map(({ from, until, requests }) => ({ from, until, requests, errors: 0 }));
  const joined: Step[] = [];
  const used = new Set<Step>();
  for (const step of tracker.series.filter(({ errors }) => errors)) {
    const inside = series.filter((one) => overlaps(one, step) && !used.has(one));
    if (inside.length === 0) continue;
    for (const one of inside) used.add(one);
    joined.push({ ...step, requests: sumOf(inside, ({ requests }) => requests) });
  }
  return { ...tracker, series: [...joined, ...series.filter((one) => !used.has(one))].sort((a, b) => a.from - b.from) };
}
