// Puts the response times of one route into buckets.
import { joinDurations } from '../../core/durations.js';
import { addTo, getOrCreate } from '../../core/numbers.js';
import type { Durations } from '../../core/observations.js';

/** Each bucket ends about a fifth later than the one before. The last ends after 17 minutes. */
const BOUNDS_MS = [...new Set(Array.from({ length: 81 }, (_, step) => Math.round(2 ** (step / 4))))];

function bucketOf(ms: number): number {
  let [low, high] = [0, BOUNDS_MS.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((BOUNDS_MS[middle] ?? 0) < ms) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Timings {
  #single = new Map<number, number>();
  #buckets = new Map<string, Durations[number]>();

  add(ms: number): void {
    addTo(this.#single, bucketOf(ms), 1);
  }

  /** What one series of a histogram grew by. Two releases may have different buckets, so those are never merged. */
  addAll(durations: Durations): void {
    for (const [over, upTo, count] of durations)
      getOrCreate(this.#buckets, `${over} ${upTo}`, (): Durations[number] => [over, upTo, 0])[2] += count;
  }

  list(): Durations {
    const found: Durations = [...this.#single]
      .sort(([a], [b]) => a - b)
      .map(([index, count]) => [BOUNDS_MS[index - 1] ?? 0, BOUNDS_MS[index] ?? null, count]);
    return this.#buckets.size > 0 ? joinDurations([found, [...this.#buckets.values()]]) : found;
  }
}
