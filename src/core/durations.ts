// Response times in buckets, as a histogram has them.
import { sumOf } from './numbers.js';
import type { Durations } from './observations.js';

/** Within a bucket this narrow, it hardly matters where an answer fell. */
const NARROW = { times: 1.26, ms: 2 };

const isNarrow = (over: number, upTo: number | null): boolean =>
  upTo !== null && upTo <= Math.max(over * NARROW.times, over + NARROW.ms);

export function joinDurations(lists: Durations[]): Durations {
  const joined: Durations = [];
  for (const [over, upTo, count] of lists.flat().sort((a, b) => a[0] - b[0] || (a[1] ?? 1e15) - (b[1] ?? 1e15))) {
    const last = joined.at(-1);
    if (last?.[0] === over && last[1] === upTo) last[2] += count;
    else joined.push([over, upTo, count]);
  }
  return joined;
}

export const timedIn = (durations: Durations): number => sumOf(durations, ([, , count]) => count);

/** The answers that took over `ms`, if those of a bucket are spread evenly. A last, open bucket counts whole. */
export const countOver = (durations: Durations, ms: number): number =>
  sumOf(durations, ([over, upTo, count]) =>
    upTo === null || over >= ms ? count : (count * Math.max(0, upTo - ms)) / (upTo - over || 1),
  );

/** The same, without any wide bucket that lies across `ms`. */
export const countSurelyOver = (durations: Durations, ms: number): number =>
  countOver(
    durations.filter(([over, upTo]) => over >= ms || isNarrow(over, upTo)),
    ms,
  );

export interface Percentile {
  ms: number;
  /** The most that it can be. It is infinite where `ms` is only the start of the last, open bucket. */
  atMostMs: number;
}

export function p95Of(durations: Durations): Percentile | null {
  let left = 0.95 * timedIn(durations);
  for (const [over, upTo, count] of left > 0 ? durations : []) {
    if (count >= left) {
      const ms = over + (((upTo ?? over) - over) * left) / count;
      return { ms, atMostMs: isNarrow(over, upTo) ? ms : (upTo ?? Infinity) };
    }
    left -= count;
  }
  return null;
}
