// The response times of the window, for a comparison. Whatever is in their way is a note, and never a gap.
import { SECOND_MS } from '../../core/numbers.js';
import { someReplicasNote, tooManyBucketsNote } from '../../kit/traffic/buckets.js';
import type { Steps } from '../../kit/traffic/pacer.js';
import type { Described } from '../../kit/traffic/series-reader.js';
import type { Timings } from '../../kit/traffic/timings.js';
import { isTooLarge, type RawSeries } from './api.js';
import { Growth, type Step } from './growth.js';
import { findHistogram, grownBetween, type Histogram, joinBuckets, strideOf } from './histogram.js';
import type { Connection, Followed, Scan } from './scan.js';
import { narrowed, oneOf } from './selector.js';

const SEARCH_EVERY_MS = 30 * SECOND_MS;
/** A server that refuses the buckets of this much time will not give them at all. */
const SHORTEST_SLICE_MS = 4 * SECOND_MS;

export class RunDurations {
  #connection: Connection;
  #windowStart: number;
  #growth: Growth;
  #histogram: Histogram | undefined;
  #note: string | undefined;
  #searchedAt = 0;
  #hasRequests = false;
  /** Whether each instance is read. That never changes, as its buckets would look new. */
  #isRead = new Map<string, boolean>();
  #met = { before: 0, inside: 0 };

  constructor(connection: Connection, windowStart: number) {
    this.#connection = connection;
    this.#windowStart = windowStart;
    this.#growth = new Growth(windowStart);
  }

  async search(now: number, signal: AbortSignal): Promise<void> {
    if (this.#histogram || now < this.#searchedAt + SEARCH_EVERY_MS) return;
    const found = await findHistogram(this.#connection, now, signal);
    // A histogram has no series before the first request, so until then nothing is known.
    if (this.#hasRequests) this.#searchedAt = now;
    if (typeof found === 'string') this.#note = this.#hasRequests ? found : undefined;
    else [this.#histogram, this.#note] = [found, undefined];
  }

  /** Targets from inside the window are picked apart from older ones, so that a single canary is among them. */
  #pick(counters: RawSeries[], stride: number): string[] {
    const firstAt = new Map<string, number>();
    for (const { labels, samples } of counters) {
      const instance = labels.instance ?? '';
      firstAt.set(instance, Math.min(firstAt.get(instance) ?? Infinity, samples[0]?.[0] ?? Infinity));
    }
    for (const [instance, at] of firstAt)
      if (!this.#isRead.has(instance))
        this.#isRead.set(instance, this.#met[at > this.#windowStart ? 'inside' : 'before']++ % stride === 0);
    return [...firstAt.keys()].filter((instance) => this.#isRead.get(instance));
  }

  /** The buckets that go with these series of the counter. */
  async read(counters: RawSeries[], from: number, until: number, signal: AbortSignal): Promise<RawSeries[]> {
    if (counters.length === 0) return [];
    if (!this.#hasRequests) {
      this.#hasRequests = true;
      await this.search(Date.now(), signal);
    }
    const histogram = this.#histogram;
    if (!histogram) return [];
    const stride = strideOf(histogram);
    const picked = this.#pick(counters, stride);
    if (picked.length === 0) return [];
    if ([...this.#isRead.values()].includes(false)) this.#note = someReplicasNote(histogram.name);
    const selector = stride > 1 ? narrowed(histogram.selector, oneOf('instance', picked)) : histogram.selector;
    try {
      return await this.#connection.api.range(selector, from, until, signal);
    } catch (error) {
      if (!isTooLarge(error) || until - from > SHORTEST_SLICE_MS) throw error;
      [this.#histogram, this.#note, this.#searchedAt] = [undefined, tooManyBucketsNote(histogram.name), Infinity];
      return [];
    }
  }

  *count(
    scan: Scan,
    answer: RawSeries[],
    into: (step: Step, series: Followed, row: Described) => Timings,
  ): Steps<void> {
    const histogram = this.#histogram;
    if (!histogram) return;
    yield* scan.follow(yield* joinBuckets(histogram, answer), this.#growth, (step, series) => {
      const row = step.count > 0 && scan.reader.timedOf(series);
      const grown = row && step.buckets && grownBetween(histogram, step.buckets.before, step.buckets.now);
      if (row && grown) into(step, series, row).addAll(grown);
    });
  }

  notes(): string[] {
    return this.#note ? [this.#note] : [];
  }
}
