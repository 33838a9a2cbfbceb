// The response times on a page. Whatever is in their way is a note, unless `latency.under` depends on them.
import { getOrCreate } from '../../core/numbers.js';
import type { Histogram } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import type { Settings } from '../../kit/source.js';
import {
  boundMs,
  durationsOf,
  histogramNames,
  noHistogramNote,
  noUnitGap,
  noUnitNote,
  requireBucket,
  someBucketsNote,
  someReplicasNote,
  unitMsOf,
} from '../../kit/traffic/buckets.js';
import type { Series } from '../../kit/traffic/labels.js';
import { SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import { Values } from '../../kit/traffic/values.js';
import { countOf, type Page, type Sample, Samples } from './exposition.js';

/** The buckets that are followed on all replicas together. */
const MOST_BUCKETS = 500_000;
const LE = /(?:^|,)\s*le\s*=\s*"([^"]*)"/;

export interface BucketBudget {
  left: number;
}

export const newBucketBudget = (): BucketBudget => ({ left: MOST_BUCKETS });

const spellingOf = ({ text, start, end }: Sample): string => text.slice(start, end);
const boundOf = (spelling: string, unitMs: number): number => boundMs(LE.exec(spelling)?.[1] ?? 'none', unitMs);

/** The buckets on one page. */
class Buckets {
  readonly values: Values;
  #samples: Samples;
  #name: string;
  #unitMs: number;

  constructor(name: string, samples: Samples, unitMs: number, values: Values) {
    this.values = values;
    this.#samples = samples;
    this.#name = name;
    this.#unitMs = unitMs;
  }

  /** Only the buckets that grew are looked at, and the one before each run of them: a page lists them in rising order. */
  *eachGrown(grown: Map<number, number>, take: (series: Series, durations: Histogram) => void): Steps<void> {
    const bySeries = new Map<string, { sample: Sample; buckets: [number, number][] }>();
    const add = (sample: Sample): void => {
      const spelling = spellingOf(sample);
      const bound = boundOf(spelling, this.#unitMs);
      const series = getOrCreate(bySeries, spelling.replace(LE, ''), () => ({ sample, buckets: [] }));
      if (bound >= 0) series.buckets.push([bound, grown.get(sample.key) ?? 0]);
    };
    for (let [index, added] = [0, -1]; index < this.#samples.length; index += 1) {
      const sample = this.#samples.at(index);
      if (grown.has(sample.key)) {
        if (added < index - 1) add(this.#samples.at(index - 1));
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

/** Only the two buckets of each series that `latency.under` needs, if `isThin`. A histogram without them is a gap. */
function* checkedFor(underMs: number, name: string, all: Samples, unitMs: number, isThin: boolean): Steps<Samples> {
  const [bounds, needed] = [new Set<number>(), new Samples()];
  for (let index = 0; index < all.length; index += 1) {
    const sample = all.at(index);
    const bound = boundOf(spellingOf(sample), unitMs);
    bounds.add(bound);
    if (bound === underMs || bound === Infinity) {
      countOf(`${name}_bucket`, sample);
      needed.push(sample);
    }
    if ((index + 1) % SERIES_PER_STEP === 0) yield;
  }
  requireBucket(name, bounds, underMs);
  return isThin ? needed : all;
}

export class PageDurations {
  /** The histograms to look for. */
  names: string[];
  #counter: string;
  #latency: Settings['latency'];
  #isCompared: boolean;
  #budget: BucketBudget;
  /** Whether all buckets of this replica are followed. That never changes, as they would look new. */
  #isWhole: boolean | undefined;
  #note: string | undefined;

  constructor(counter: string, latency: Settings['latency'], policy: Policy, budget: BucketBudget) {
    this.names = histogramNames(counter, latency, policy);
    this.#counter = counter;
    this.#latency = latency;
    this.#isCompared = Boolean(policy.compare?.latency);
    this.#budget = budget;
  }

  /** `pick` leaves this service's series. */
  *find(page: Page, hasRequests: boolean, pick: (all: Samples) => Steps<Samples>): Steps<Buckets | undefined> {
    if (this.names.length === 0) return undefined;
    const latency = this.#latency;
    const name = this.names.find((one) => page.samples.get(`${one}_bucket`)?.length);
    const all = page.samples.get(`${name}_bucket`);
    this.#note = hasRequests && !name ? noHistogramNote(this.#counter) : undefined;
    if (!name || !all) return undefined;
    const unitMs = unitMsOf(name, latency?.unit);
    if (!unitMs) {
      if (latency) throw noUnitGap(name);
      this.#note = noUnitNote(name);
      return undefined;
    }
    let samples = yield* pick(all);
    if (this.#isWhole === undefined) {
      this.#isWhole = this.#isCompared && this.#budget.left > 0;
      this.#budget.left -= samples.length;
    }
    if (!this.#isWhole) this.#note = latency ? someBucketsNote(name) : someReplicasNote(name);
    if (latency) samples = yield* checkedFor(latency.under, name, samples, unitMs, !this.#isWhole);
    else if (!this.#isWhole) {
      this.names = [];
      return undefined;
    }
    const values = new Values(samples.length);
    for (let index = 0; index < samples.length; index += 1) {
      const { key, value } = samples.at(index);
      if (Number.isFinite(value) && value >= 0) values.set(key, value);
      if ((index + 1) % (8 * SERIES_PER_STEP) === 0) yield;
    }
    return new Buckets(`${name}_bucket`, samples, unitMs, values);
  }

  notes(): string[] {
    return this.#note && this.#isCompared ? [this.#note] : [];
  }
}
