// The response times of a baseline. The buckets are read only at the ends of its slices, however long those are.

import { addTo } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { someReplicasNote, tooManyBucketsNote } from '../../kit/traffic/buckets.js';
import type { Labels } from '../../kit/traffic/labels.js';
import { Pacer, SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import type { Past } from '../../kit/traffic/past.js';
import { START_JITTER_MS } from '../../kit/traffic/start-time.js';
import { type Bucket, isTooLarge, type RawSeries } from './api.js';
import { fitting } from './extent.js';
import { lifeOf, type Step } from './growth.js';
import { findHistogram, grownBetween, type Histogram, joinBuckets, MOST_BUCKETS } from './histogram.js';
import type { Connection, Followed, Scan } from './scan.js';
import { type Matcher, narrowed, oneOf, printRange, printSelector } from './selector.js';
import { LOOKBACK_MS, type Target } from './targets.js';

/** A process's buckets when they were last read. */
interface Held {
  startedAt: number | null;
  buckets: Bucket[];
}

const withoutName = ({ __name__: _, ...labels }: Labels): string => JSON.stringify(labels);

export class PastDurations {
  readonly notes: string[] = [];
  #connection: Connection;
  #scan: Scan;
  #past: Past;
  #histogram: Histogram | undefined;
  #held = new WeakMap<Target, Map<string, Held>>();
  /** The requests that the counter has shown for each target since the buckets were last read. */
  #served = new Map<Target, number>();

  /** With resources: the last step of each of the counter's series in that time. */
  #lastSteps = new Map<Labels, Step>();

  constructor(connection: Connection, scan: Scan, past: Past) {
    this.#connection = connection;
    this.#scan = scan;
    this.#past = past;
  }

  /** Finds the histogram, and reads where it stood at the start. */
  async open(only: Matcher[], signal: AbortSignal): Promise<void> {
    const { range } = this.#past;
    const found = await findHistogram(this.#connection, range.until, signal);
    // The run has the note on a histogram that cannot be read.
    if (typeof found === 'string') return;
    const picked = fitting(found.sizes, MOST_BUCKETS.inAll);
    const isPart = picked.length < found.sizes.size;
    if (isPart) this.notes.push(someReplicasNote(found.name));
    this.#histogram = {
      ...found,
      selector: narrowed(found.selector, ...(isPart ? [oneOf('instance', picked)] : only)),
    };
    await this.read({ from: range.from - LOOKBACK_MS, until: range.from }, signal);
  }

  saw({ target, labels }: Followed, step: Step): void {
    addTo(this.#served, target, step.count);
    if (step.moment && this.#histogram) this.#lastSteps.set(labels, step);
  }

  /** Call for each slice in turn, once the scan has passed it. */
  async read(slice: Range, signal: AbortSignal): Promise<void> {
    const histogram = this.#histogram;
    if (!histogram) return;
    const { api, setup } = this.#connection;
    // A Pod that went during the slice has its last values in this. Older servers cannot do it for native histograms.
    const query = histogram.isNative
      ? printSelector(histogram.selector)
      : `last_over_time(${printRange(histogram.selector, slice.until - slice.from)})`;
    try {
      const answer = await api.instant(query, slice.until, signal);
      await Pacer.of(setup.shared).run(this.#add(histogram, answer, slice), signal);
    } catch (error) {
      if (!isTooLarge(error)) throw error;
      this.#histogram = undefined;
      this.notes.push(tooManyBucketsNote(histogram.name));
    }
  }

  *#add(histogram: Histogram, answer: RawSeries[], slice: Range): Steps<void> {
    const all = yield* joinBuckets(histogram, answer);
    const lastAt = new Map([...this.#lastSteps].map(([labels, { at }]) => [withoutName(labels), at]));
    for (const [index, one] of all.entries()) {
      const series = this.#scan.identify(one);
      // The answer has no times. A series ended with its twin in the counter, or else is of the target's last scrape.
      if (series)
        this.#addSeries(
          histogram,
          one,
          series,
          lastAt.get(withoutName(series.labels)) ?? series.target.countedAt,
          slice,
        );
      if ((index + 1) % (SERIES_PER_STEP / 8) === 0) yield;
    }
    this.#served.clear();
    this.#lastSteps.clear();
  }

  #addSeries(
    histogram: Histogram,
    { labels, samples, buckets }: RawSeries,
    series: Followed,
    scrapedAt: number,
    slice: Range,
  ): void {
    const { target } = series;
    const [[at = 0, count = 0] = []] = samples;
    const known = this.#held.get(target) ?? new Map<string, Held>();
    this.#held.set(target, known);
    const [moment, startedAt] = [target.resourceAt(labels, scrapedAt), target.startedAt(scrapedAt)];
    const key = JSON.stringify(labels) + lifeOf(moment);
    const [last, now] = [known.get(key), buckets?.get(at) ?? []];
    known.set(key, { startedAt, buckets: now });
    const hasRestarted = Math.abs((startedAt ?? NaN) - (last?.startedAt ?? NaN)) > START_JITTER_MS;
    const sinceLast = last && !hasRestarted ? grownBetween(histogram, last.buckets, now) : null;
    // Buckets count from zero only if the counter bears that out. They may as well hold days.
    const grown = sinceLast ?? (count <= (this.#served.get(target) ?? 0) ? grownBetween(histogram, [], now) : null);
    const ours = this.#scan.asOf(series, moment);
    const row = ours && grown?.length ? this.#scan.reader.timedOf(ours) : undefined;
    if (row && grown) this.#past.timingsOf((slice.from + slice.until) / 2, row)?.addAll(grown);
  }
}
