// Exact counts from raw samples. `increase()` extrapolates, and misses all that a series held at its first sample.

import { Gap } from '../../kit/source.js';
import { canHaveServed, fitsRestart, growthOf, hasCollapsed, START_JITTER_MS } from '../../kit/traffic/start-time.js';
import type { Bucket, RawSeries } from './api.js';
import type { Moment } from './resources.js';
import type { Target } from './targets.js';

interface Sample {
  at: number;
  value: number;
  startedAt: number | null;
}

interface Last extends Sample {
  /** The value from which the series has fallen, until it is back there. */
  peak?: number;
  /** Its start time is no clock: it lay well before the scrape, or was the same at the one before. */
  isSteady: boolean;
  buckets?: Bucket[];
}

interface Rise {
  /** Null: since a time that is not known. */
  from: number | null;
  count: number;
}

const hasMoved = (last: Sample, now: Sample, byMs: number): boolean =>
  now.startedAt !== null && last.startedAt !== null && Math.abs(now.startedAt - last.startedAt) > byMs;

function nextStep(target: Target, last: Last, now: Sample): Rise {
  if (now.value >= last.value && !hasMoved(last, now, START_JITTER_MS))
    return { from: last.at, count: growthOf(last.value, now.value, last.peak) };
  const before = target.totalAt(last.at) ?? last.value;
  // A series may come back long after a restart, so what counts is how low the sum has been since.
  const after = target.leastTotal(last.at, now.at) ?? now.value;
  const startedAt = now.startedAt ?? 0;
  // A counter can pass its old value between two scrapes, so only the start time shows every restart.
  const claimsRestart = hasMoved(last, now, START_JITTER_MS) && startedAt >= last.at - START_JITTER_MS;
  if (claimsRestart && fitsRestart(before, after) && (last.isSteady || now.value < last.value))
    return { from: Math.max(last.at, Math.min(now.at, startedAt)), count: now.value };
  if (hasCollapsed(before, after) && now.value < last.value) return { from: last.at, count: now.value };
  return { from: last.at, count: growthOf(last.value, now.value, last.peak) };
}

/** Null if a series' first sample can only serve as a baseline. */
function firstStep(target: Target, now: Sample): Rise | null {
  const before = target.scrapeBefore(now.at);
  // A first sample only looks new after a gap in the scrapes, or after the target's labels have changed.
  if (!before) {
    const isPossible = now.startedAt === null || canHaveServed(target.totalAt(now.at) ?? 0, now.at - now.startedAt);
    return isPossible ? { from: null, count: now.value } : null;
  }
  const isNewProcess = now.startedAt !== null && now.startedAt > before.at;
  if (isNewProcess) return { from: Math.min(now.at, now.startedAt ?? 0), count: now.value };
  return before.relabelled ? null : { from: before.at, count: now.value };
}

function remember(last: Last | undefined, now: Sample, buckets: Bucket[] | undefined): Last {
  const isSteady =
    now.at - (now.startedAt ?? 0) > START_JITTER_MS || (last !== undefined && last.startedAt === now.startedAt);
  const peak = Math.max(last?.value ?? 0, last?.peak ?? 0);
  const isSameProcess = last !== undefined && !hasMoved(last, now, START_JITTER_MS);
  const { at, value, startedAt } = now;
  return { at, value, startedAt, isSteady, buckets, peak: isSameProcess && value < peak ? peak : undefined };
}

/** What a series grew by, up to one of its samples. */
export interface Step extends Rise {
  at: number;
  startedAt: number | null;
  /** Its resource then, if those are read. */
  moment?: Moment;
  /** Of a histogram: its buckets at this sample, and those that it grew from. */
  buckets?: { before: Bucket[]; now: Bucket[] };
}

/** With no start time, only the resource shows that another process has taken an address, and counts from zero. */
export function lifeOf(moment: Moment | undefined): string {
  if (!moment) return '';
  const { service_name: name, service_version: version, service_instance_id: id } = moment.resource.attributes;
  // Without a version, a new id may as well be another replica behind a load balancer, with old requests.
  return `${moment.resource.isOurs} ${name} ${version} ${version && id}`;
}

/** Follows the series of one metric. What it knows of a target goes when the target does. */
export class Growth {
  #last = new WeakMap<Target, Map<string, Last>>();
  #since: number;

  /** Only steps that lie after `since` are reported. */
  constructor(since: number) {
    this.#since = since;
  }

  /** The steps of the samples that are news. */
  *stepsOf({ labels, samples, buckets }: RawSeries, target: Target): Generator<Step> {
    const known = this.#last.get(target) ?? new Map<string, Last>();
    this.#last.set(target, known);
    const spelling = JSON.stringify(labels);
    for (const [at, value] of samples) {
      const moment = target.resources.isEmpty ? undefined : target.resourceAt(labels, at);
      const key = spelling + lifeOf(moment);
      const last = known.get(key);
      if (last && at <= last.at) continue;
      if (!Number.isFinite(value) || value < 0)
        throw new Gap('unreadable', `a sample is ${value}, which is no count: ${spelling}`);
      const [now, held] = [{ at, value, startedAt: target.startedAt(at) }, buckets?.get(at)];
      const rise = last ? nextStep(target, last, now) : firstStep(target, now);
      known.set(key, remember(last, now, held));
      if (!rise || at <= this.#since || (rise.from ?? Infinity) < this.#since - START_JITTER_MS) continue;
      const { from, count } = rise;
      const before = count === value ? [] : (last?.buckets ?? []);
      yield { from, count, at, startedAt: now.startedAt, moment, buckets: held && { before, now: held } };
    }
  }
}
