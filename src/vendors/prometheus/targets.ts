// What `up` and the process's start time say about each scrape target.
import { getOrCreate, MINUTE_MS } from '../../core/numbers.js';
import type { Labels } from '../../kit/traffic/labels.js';
import type { RawSeries } from './api.js';

/** How long Prometheus takes a sample for current. */
export const LOOKBACK_MS = 5 * MINUTE_MS;
export const START_TIME = 'process_start_time_seconds';

export const targetId = ({ job = '', instance = '' }: Labels): string => `${job}/${instance}`;

export class Target {
  /** The newest sample of the counter. */
  countedAt = 0;
  /** The newest sample of `up`. A store that is pushed to has none. */
  last: { at: number; up: boolean } | undefined;
  /** The times of good scrapes, each with the target's labels at that time. */
  #scrapes = new Map<number, string>();
  #starts = new Map<number, number>();

  /** Returns the times of the good scrapes that are news. */
  learn({ labels: { __name__: name, ...labels }, samples }: RawSeries): number[] {
    if (name === START_TIME) {
      for (const [at, seconds] of samples) if (seconds > 0) this.#starts.set(at, seconds * 1000);
      return [];
    }
    const news = samples.filter(([at, up]) => up === 1 && !this.#scrapes.has(at)).map(([at]) => at);
    const spelling = JSON.stringify(labels);
    for (const at of news) this.#scrapes.set(at, spelling);
    const [at = 0, up] = samples.at(-1) ?? [];
    if (at > (this.last?.at ?? 0)) this.last = { at, up: up === 1 };
    return news;
  }

  /** Without `up`, the samples of the counter's other series are the only sign of a scrape. */
  learnPushed({ samples }: RawSeries): void {
    if (!this.last) for (const [at] of samples) this.#scrapes.set(at, '');
  }

  /** All samples of one scrape have the same time. */
  startedAt(at: number): number | null {
    return this.#starts.get(at) ?? null;
  }

  /** The last good scrape before `at`, and whether the target has had the same labels since. */
  scrapeBefore(at: number): { at: number; relabelled: boolean } | undefined {
    let before = 0;
    for (const time of this.#scrapes.keys()) if (time < at && time > before) before = time;
    return before > 0 ? { at: before, relabelled: this.#scrapes.get(before) !== this.#scrapes.get(at) } : undefined;
  }

  forget(before: number): void {
    for (const times of [this.#scrapes, this.#starts]) {
      for (const at of times.keys()) if (at < before && times.size > 1) times.delete(at);
    }
  }
}

export class Targets extends Map<string, Target> {
  of(labels: Labels): Target {
    return getOrCreate(this, targetId(labels), () => new Target());
  }
}
