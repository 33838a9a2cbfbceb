// Reads a long stretch of time in slices that neither the server nor this process finds too large.
import { MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import { isTooLarge } from './api.js';

const SLICE_MS = { first: MINUTE_MS, least: SECOND_MS, most: 10 * MINUTE_MS };

export class Slices {
  #samples: number;
  #ms = SLICE_MS.first;
  #ceilingMs = SLICE_MS.most;

  /** A slice should have about this many samples. */
  constructor(samples: number) {
    this.#samples = samples;
  }

  /** `read` returns how many samples there were. It may be called again for the same time. */
  async each(
    start: number,
    end: number,
    signal: AbortSignal,
    read: (from: number, until: number) => Promise<number>,
  ): Promise<void> {
    for (let from = start; from < end && !signal.aborted; ) {
      const until = Math.min(end, from + this.#ms);
      try {
        const samples = await read(from, until);
        // An empty slice says nothing about the next one, so the length only doubles.
        if (until < end)
          this.#ms = Math.ceil(Math.min(this.#ceilingMs, this.#ms * Math.min(2, this.#samples / (samples + 1))));
        from = until;
      } catch (error) {
        if (!isTooLarge(error) || until - from <= SLICE_MS.least) throw error;
        this.#ms = this.#ceilingMs = Math.max(SLICE_MS.least, Math.floor((until - from) / 4));
      }
    }
  }
}
