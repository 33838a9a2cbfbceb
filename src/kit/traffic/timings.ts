// Puts the response times of one route into buckets.
import { addTo } from '../../core/numbers.js';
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
  #cumulative = new Map<number, number>();

  add(ms: number): void {
    addTo(this.#single, bucketOf(ms), 1);
  }

  /** A histogram's bucket, which holds all answers up to `ms`. Give every bucket, also one that did not grow. */
  addUpTo(ms: number, count: number): void {
    addTo(this.#cumulative, ms, count);
  }

  list(): Durations {
    const found: Durations = [...this.#single]
      .sort(([a], [b]) => a - b)
      .map(([index, count]) => [BOUNDS_MS[index - 1] ?? 0, BOUNDS_MS[index] ?? null, count]);
    let [over, below] = [0, 0];
    for (const [upTo, count] of [...this.#cumulative].sort(([a], [b]) => a - b)) {
      if (count > below) found.push([over, Number.isFinite(upTo) ? upTo : null, count - below]);
      [over, below] = [upTo, Math.max(below, count)];
    }
    return found;
  }
}
