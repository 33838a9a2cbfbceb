// Response times and sizes in buckets. Two histograms may have different buckets, so those are never merged.
import type { Histogram } from './observations.js';

const boundsUpTo = (steps: number, perDoubling: number): number[] => [
  ...new Set(Array.from({ length: steps + 1 }, (_, step) => Math.round(2 ** (step / perDoubling)))),
];

/** Each bucket of durations ends about a fifth later than the one before, the last after 17 minutes. */
const DURATION_BOUNDS_MS = boundsUpTo(80, 4);
/** Every second bucket of sizes is twice as large, up to 1 GB. */
export const SIZE_BOUNDS: readonly number[] = [0, ...boundsUpTo(60, 2)];

/** The bounds for single durations, with one more at `edgeMs`, so that no bucket lies across a fixed limit. */
export const durationBounds = (edgeMs?: number): readonly number[] =>
  edgeMs === undefined ? DURATION_BOUNDS_MS : [...new Set([...DURATION_BOUNDS_MS, edgeMs])].sort((a, b) => a - b);

/** The index of the bucket that `value` falls into. */
export function bucketOf(bounds: readonly number[], value: number): number {
  let [low, high] = [0, bounds.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((bounds[middle] ?? 0) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** `counts` is by the index of the bucket, and may have holes. */
export function histogramOf(bounds: readonly number[], counts: readonly (number | undefined)[]): Histogram {
  const found: Histogram = [];
  for (let index = 0; index < counts.length; index += 1) {
    const count = counts[index];
    if (count) found.push([bounds[index - 1] ?? 0, bounds[index] ?? null, count]);
  }
  return found;
}

const isBefore = (bucket: Histogram[number] | undefined, over: number, upTo: number | null): boolean =>
  bucket !== undefined && (bucket[0] < over || (bucket[0] === over && (bucket[1] ?? Infinity) < (upTo ?? Infinity)));

/** Adds `more` to `sum`, which is in order and stays so. */
export function addHistogram(sum: Histogram, more: Histogram, weight = 1): Histogram {
  let place = 0;
  for (const bucket of more) {
    const over = bucket[0];
    const upTo = bucket[1];
    if (place > 0 && !isBefore(sum[place - 1], over, upTo)) place = 0;
    while (isBefore(sum[place], over, upTo)) place += 1;
    const same = sum[place];
    if (same?.[0] === over && same[1] === upTo) same[2] += bucket[2] * weight;
    else if (same) sum.splice(place, 0, [over, upTo, bucket[2] * weight]);
    else sum.push([over, upTo, bucket[2] * weight]);
  }
  return sum;
}

export const joinHistograms = (all: Histogram[]): Histogram =>
  all.reduce<Histogram>((sum, one) => addHistogram(sum, one), []);

export function countIn(histogram: Histogram): number {
  let count = 0;
  for (const bucket of histogram) count += bucket[2];
  return count;
}

/** The share of a bucket that is over `limit`, if its values are spread evenly. A last, open bucket counts whole. */
export const shareOver = (bucket: Histogram[number], limit: number): number =>
  bucket[1] === null || (bucket[0] >= limit && bucket[1] > limit)
    ? 1
    : Math.max(0, bucket[1] - limit) / (bucket[1] - bucket[0] || 1);

export function countOver(histogram: Histogram, limit: number): number {
  let count = 0;
  for (const bucket of histogram) count += bucket[2] * shareOver(bucket, limit);
  return count;
}

/** Within a bucket this narrow, it hardly matters where a duration fell. */
const NARROW = { times: 1.26, ms: 2 };

export const isNarrow = ([over, upTo]: Histogram[number]): boolean =>
  upTo !== null && upTo <= Math.max(over * NARROW.times, over + NARROW.ms);

/** The value that `share` of all are under. In a last, open bucket, that is where the bucket starts. */
export function quantileOf(histogram: Histogram, share: number): number | null {
  let left = share * countIn(histogram);
  for (const [over, upTo, count] of left > 0 ? histogram : []) {
    if (count >= left) return over + (((upTo ?? over) - over) * left) / count;
    left -= count;
  }
  return null;
}

/** Without its `count` smallest values. */
export function withoutSmallest(histogram: Histogram, count: number): Histogram {
  let left = count;
  return histogram.flatMap(([over, upTo, all]): Histogram => {
    const taken = Math.min(left, all);
    left -= taken;
    return all > taken ? [[over, upTo, all - taken]] : [];
  });
}
