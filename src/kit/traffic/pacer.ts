// Keeps long work on big answers from holding up the probes and the other sources.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Shared } from '../shared.js';

/** The longest that work goes on without a rest. */
const STRETCH_MS = 15;
/** How many series a step of work should cover. */
export const SERIES_PER_STEP = 2048;

/** Work that yields wherever it can be interrupted. */
export type Steps<Result> = Generator<void, Result>;

export function atOnce<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** Runs long jobs one at a time, with a rest as long as each stretch of work. So they take at most half of a core. */
export class Pacer {
  #queue: Promise<unknown> = Promise.resolve();
  #workedMs = 0;

  static of(shared: Shared): Pacer {
    return shared.one('pacer', () => new Pacer());
  }

  /** A job that is done in one step never waits for a long one. */
  async run<Result>(steps: Steps<Result>, signal: AbortSignal): Promise<Result | null> {
    const first = steps.next();
    if (first.done) return first.value;
    const result = this.#queue.then(() => this.#finish(steps, signal));
    this.#queue = result.catch(() => {});
    return result;
  }

  /** Null if the run ended first. */
  async #finish<Result>(steps: Steps<Result>, signal: AbortSignal): Promise<Result | null> {
    while (!signal.aborted) {
      if (this.#workedMs >= STRETCH_MS) {
        await sleep(Math.min(this.#workedMs, 10 * STRETCH_MS));
        this.#workedMs = 0;
      }
      const began = performance.now();
      const step = steps.next();
      this.#workedMs += performance.now() - began;
      if (step.done) return step.value;
    }
    return null;
  }
}
