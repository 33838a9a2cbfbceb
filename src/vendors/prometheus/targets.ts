// What `up` and the process's start time say about each scrape target.
import { addTo, getOrCreate, MINUTE_MS } from '../../core/numbers.js';
import { type Labels, PATH_LABELS } from '../../kit/traffic/labels.js';
import { START_TIME, startTimeOf } from '../../kit/traffic/start-time.js';
import type { RawSeries } from './api.js';
import { type Moment, Resources } from './resources.js';

/** How long Prometheus takes a sample for current. */
export const LOOKBACK_MS = 5 * MINUTE_MS;

export const targetId = ({ job = '', instance = '' }: Labels): string => `${job}/${instance}`;

export class Target {
  readonly resources = new Resources();
  /** The newest sample of the counter. */
  countedAt = 0;
  /** The newest sample of `up`. A store that is pushed to has none. */
  last: { at: number; up: boolean } | undefined;
  /** The oldest sample of `up` that was read. */
  firstAt = Infinity;
  /** The times of good scrapes, each with the target's labels at that time. */
  #scrapes = new Map<number, string>();
  #starts = new Map<number, number | null>();
  /** The sum of the counter's series at each scrape. */
  #totals = new Map<number, number>();
  /** The labels that Prometheus gave the target. */
  #labels: Labels = {};

  /** Returns the times of the good scrapes that are news. */
  learn({ labels: { __name__: name, ...labels }, samples }: RawSeries): number[] {
    if (name === START_TIME) {
      for (const [at, seconds] of samples) this.#starts.set(at, startTimeOf(seconds, at));
      return [];
    }
    const news = samples.filter(([at, up]) => up === 1 && !this.#scrapes.has(at)).map(([at]) => at);
    this.#labels = labels;
    this.firstAt = Math.min(this.firstAt, samples[0]?.[0] ?? Infinity);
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

  /** Takes all of the target's series of the counter at once. */
  learnTotals(series: RawSeries[]): void {
    const totals = new Map<number, number>();
    for (const { samples } of series) for (const [at, value] of samples) addTo(totals, at, value);
    for (const [at, total] of totals) this.#totals.set(at, total);
  }

  /** Whether Prometheus scraped it at this time, and so made a request of its own. */
  wasScrapedAt(at: number): boolean {
    return this.last !== undefined && this.#scrapes.has(at);
  }

  resourceAt(labels: Labels, at: number): Moment | undefined {
    return this.resources.at(labels, at, this.last === undefined);
  }

  totalAt(at: number): number | undefined {
    return this.#totals.get(at);
  }

  /** The lowest sum after `from`, up to `until`. */
  leastTotal(from: number, until: number): number | undefined {
    let least: number | undefined;
    for (const [at, total] of this.#totals) if (at > from && at <= until) least = Math.min(total, least ?? total);
    return least;
  }

  /** A label that `up` has too describes the target, and so is no request's path. */
  withoutOwnPaths(labels: Labels): Labels {
    const own = PATH_LABELS.filter((name) => labels[name] !== undefined && labels[name] === this.#labels[name]);
    return own.length === 0
      ? labels
      : Object.fromEntries(Object.entries(labels).filter(([name]) => !own.includes(name)));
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
    this.resources.forget(before);
    for (const times of [this.#scrapes, this.#starts, this.#totals]) {
      for (const at of times.keys()) if (at < before && times.size > 1) times.delete(at);
    }
  }
}

export class Targets extends Map<string, Target> {
  of(labels: Labels): Target {
    return getOrCreate(this, targetId(labels), () => new Target());
  }

  /** Drops those of which nothing has been seen since `before`. */
  dropGone(before: number): void {
    for (const [id, { countedAt, last }] of this) if (Math.max(countedAt, last?.at ?? 0) < before) this.delete(id);
  }
}
