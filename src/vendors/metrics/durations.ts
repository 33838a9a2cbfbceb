// The response times on a page, for a comparison. Whatever is in their way is a note, and never a gap.
import { getOrCreate } from '../../core/numbers.js';
import type { Durations } from '../../core/observations.js';
import type { Settings } from '../../kit/source.js';
import { durationsOf, noHistogramNote, noUnitNote, someReplicasNote } from '../../kit/traffic/buckets.js';
import { boundMs, knownUnitMs, ownHistogramNames } from '../../kit/traffic/histogram.js';
import type { Series } from '../../kit/traffic/labels.js';
import { SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import type { Page } from './exposition.js';
import type { Sample, Samples } from './sample.js';
import type { Values } from './values.js';

/** The buckets that are followed on all replicas together. */
const MOST_BUCKETS = 500_000;
const LE = /(?:^|,)\s*le\s*=\s*"([^"]*)"/;

export interface BucketBudget {
  left: number;
}

export const newBucketBudget = (): BucketBudget => ({ left: MOST_BUCKETS });

/** The buckets on one page. */
class Histogram {
  readonly samples: Samples;
  #name: string;
  #unitMs: number;

  constructor(name: string, samples: Samples, unitMs: number) {
    this.samples = samples;
    this.#name = `${name}_bucket`;
    this.#unitMs = unitMs;
  }

  *storeIn(values: Values): Steps<void> {
    for (let index = 0; index < this.samples.length; index += 1) {
      const { key, value } = this.samples.at(index);
      if (Number.isFinite(value) && value >= 0) values.set(key, value);
      if ((index + 1) % (8 * SERIES_PER_STEP) === 0) yield;
    }
  }

  /** Only the buckets that grew are looked at, and the one before each run of them: a page lists them in rising order. */
  *eachGrown(grown: Map<number, number>, take: (series: Series, durations: Durations) => void): Steps<void> {
    const bySeries = new Map<string, { sample: Sample; buckets: [number, number][] }>();
    const add = (sample: Sample): void => {
      const spelling = sample.text.slice(sample.start, sample.end);
      const bound = boundMs(LE.exec(spelling)?.[1] ?? 'none', this.#unitMs);
      const series = getOrCreate(bySeries, spelling.replace(LE, ''), () => ({ sample, buckets: [] }));
      if (bound >= 0) series.buckets.push([bound, grown.get(sample.key) ?? 0]);
    };
    for (let [index, added] = [0, -1]; index < this.samples.length; index += 1) {
      const sample = this.samples.at(index);
      if (grown.has(sample.key)) {
        if (added < index - 1) add(this.samples.at(index - 1));
        add(sample);
        added = index;
      }
      if ((index + 1) % SERIES_PER_STEP === 0) yield;
    }
    for (const [index, { sample, buckets }] of [...bySeries.values()].entries()) {
      const durations = durationsOf(buckets);
      if (durations.length > 0) take({ name: this.#name, labels: sample.labels }, durations);
      if ((index + 1) % SERIES_PER_STEP === 0) yield;
    }
  }
}

export class PageDurations {
  /** The histograms to look for. */
  names: string[];
  #counter: string;
  #latency: Settings['latency'];
  #budget: BucketBudget;
  #isAdmitted = false;
  #note: string | undefined;

  constructor(counter: string, latency: Settings['latency'], budget: BucketBudget) {
    this.names = ownHistogramNames(latency?.histogram, counter);
    this.#counter = counter;
    this.#latency = latency;
    this.#budget = budget;
  }

  find(page: Page, hasRequests: boolean): Histogram | undefined {
    if (this.names.length === 0 && this.#note) return undefined;
    const name = this.names.find((one) => page.samples.get(`${one}_bucket`)?.length);
    const samples = page.samples.get(`${name}_bucket`);
    this.#note = hasRequests && !name ? noHistogramNote(this.#counter) : undefined;
    if (!name || !samples) return undefined;
    const unitMs = knownUnitMs(name, this.#latency?.unit);
    if (!unitMs) {
      this.#note = noUnitNote(name);
      return undefined;
    }
    if (!this.#isAdmitted && this.#budget.left <= 0) {
      [this.names, this.#note] = [[], someReplicasNote(name)];
      return undefined;
    }
    if (!this.#isAdmitted) this.#budget.left -= samples.length;
    this.#isAdmitted = true;
    return new Histogram(name, samples, unitMs);
  }

  notes(): string[] {
    return this.#note ? [this.#note] : [];
  }
}
