// Turns the pages of one URL, one after another, into the requests that were served between them.
import { isServerError } from '../../core/facts/requests.js';
import { fitsGlob } from '../../core/glob.js';
import type { Batch } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { list } from '../../core/words.js';
import { Gap, type Settings } from '../../kit/source.js';
import { HAND_WRITTEN } from '../../kit/traffic/exporters.js';
import { boundMs, bucketRows, histogramNames, requireBucket, unitMsOf } from '../../kit/traffic/histogram.js';
import type { Labels, Series } from '../../kit/traffic/labels.js';
import { LOG_COUNTERS, LostLogs } from '../../kit/traffic/lost-logs.js';
import { SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import { TARGET_INFO } from '../../kit/traffic/resource.js';
import { type PathNames, Rows } from '../../kit/traffic/rows.js';
import { type Recognised, recognised, SeriesReader } from '../../kit/traffic/series-reader.js';
import { START_TIME, startTimeOf } from '../../kit/traffic/start-time.js';
import { isDeclared, missingCounter } from './candidates.js';
import type { MetricsConfig } from './config.js';
import type { Growth } from './counters.js';
import { type BucketBudget, PageDurations } from './durations.js';
import { type Page, parseSteps } from './exposition.js';
import { CountersByRelease } from './releases.js';
import { PageResources } from './resources.js';
import { type Sample, Samples } from './sample.js';
import { Values } from './values.js';

/** A bucket that tells fast answers from slow ones. */
interface Bucket {
  sample: Sample;
  bound: number;
}

function checked(name: string, sample: Sample): number {
  const { value } = sample;
  if (Number.isFinite(value) && value >= 0) return value;
  throw new Gap('unreadable', `a series of ${name} is ${value}, which is no count: ${JSON.stringify(sample.labels)}`, {
    next: "Fix the app's counter, or choose another.",
  });
}

function ourSeries(series: Series, resources: PageResources): Recognised | undefined {
  const attributes = resources.attributesOf(series.labels);
  return attributes && { ...recognised(series), attributes };
}

export class Replica {
  readonly reader: SeriesReader;
  readonly lostLogs: LostLogs;
  #config: MetricsConfig;
  #latency: Settings['latency'];
  #policy: Policy;
  #names: PathNames;
  #histograms: string[];
  #counters: CountersByRelease;
  /** A page that has once shown several services may show only one of them moving. */
  #resourceGap: Gap | undefined;
  #durations: PageDurations | undefined;
  #hasMatched = false;

  constructor(
    config: MetricsConfig,
    { latency, traffic }: Settings,
    policy: Policy,
    names: PathNames,
    budget: BucketBudget,
  ) {
    this.#config = config;
    this.#latency = latency;
    this.#policy = policy;
    this.#names = names;
    this.#counters = new CountersByRelease(policy);
    this.lostLogs = new LostLogs(policy);
    this.#histograms = latency ? histogramNames(latency.histogram, config.counter) : [];
    if (policy.compare?.latency) this.#durations = new PageDurations(config.counter, latency, budget);
    this.reader = new SeriesReader(traffic, policy, {
      labels: Object.keys(config.match ?? {}),
      advise: (label, value) => `Set traffic.metrics.match to this service's series, such as { ${label}: "${value}" }.`,
    });
  }

  notes(): string[] {
    return [...this.reader.notes(), ...(this.#durations?.notes() ?? [])];
  }

  #matches(labels: Labels): boolean {
    const { match } = this.#config;
    const fits = ([name, patterns]: [string, string[]]): boolean =>
      patterns.some((pattern) => fitsGlob(pattern, labels[name] ?? ''));
    return !match || Object.entries(match).every(fits);
  }

  *#pick(samples: Samples): Steps<Samples> {
    if (!this.#config.match) return samples;
    const picked: Samples = new Samples();
    for (let index = 0; index < samples.length; index += 1) {
      const sample = samples.at(index);
      if (this.#matches(sample.labels)) picked.push(sample);
      if ((index + 1) % SERIES_PER_STEP === 0) yield;
    }
    return picked;
  }

  *#buckets(page: Page): Steps<{ name: string; buckets: Bucket[] }> {
    const name = this.#histograms.find((one) => page.samples.get(`${one}_bucket`)?.length);
    if (!name || !this.#latency) return { name: '', buckets: [] };
    const { under, unit } = this.#latency;
    const [unitMs, bounds, buckets] = [unitMsOf(name, unit), new Set<number>(), [] as Bucket[]];
    const samples = page.samples.get(`${name}_bucket`) ?? new Samples();
    for (let index = 0; index < samples.length; index += 1) {
      const sample = samples.at(index);
      const { labels } = sample;
      const bound = this.#matches(labels) ? boundMs(labels.le ?? '', unitMs) : undefined;
      if (bound !== undefined) bounds.add(bound);
      if (bound === under || bound === Infinity) buckets.push({ sample, bound });
      if ((index + 1) % SERIES_PER_STEP === 0) yield;
    }
    requireBucket(name, bounds, under);
    return { name: `${name}_bucket`, buckets };
  }

  /** The control of `match`: it must pick something from a page that has series. */
  #requireMatch(all: Samples, picked: Samples): void {
    this.#hasMatched ||= picked.length > 0;
    if (this.#hasMatched || all.length === 0) return;
    const some = all.list(SERIES_PER_STEP).map(({ labels }) => labels);
    const found = Object.keys(this.#config.match ?? {}).map(
      (name) => `${name} is ${list([...new Set(some.flatMap((labels) => labels[name] || []))], 8) || 'not there'}`,
    );
    throw new Gap('no_match', `no series of ${this.#config.counter} matches; ${found.join('; ')}`, {
      next: 'Correct traffic.metrics.match. Some proxies only show a service after its first request.',
    });
  }

  *#countInto(rows: Rows, samples: Samples, resources: PageResources, { grown, trust }: Growth): Steps<void> {
    const { reader } = this;
    const moved: [Recognised, number][] = [];
    for (let index = 0; index < samples.length; index += 1) {
      const sample = samples.at(index);
      const count = grown.get(sample.key) ?? 0;
      // A page may list a series twice.
      grown.delete(sample.key);
      if (count === 0 && reader.exporter) continue;
      const { labels } = sample;
      const attributes = resources.attributesOf(labels);
      if (!attributes) continue;
      if (count > 0) resources.survey(attributes);
      moved.push([{ ...reader.recognise({ name: this.#config.counter, labels }, count > 0), attributes }, count]);
      if (moved.length % SERIES_PER_STEP === 0) yield;
    }
    for (const [index, [series, count]] of (trust === 'nothing' ? [] : moved).entries()) {
      const row = reader.rowOf(series, count);
      if (row && (trust === 'all' || isServerError(row))) rows.add(row, count);
      if ((index + 1) % SERIES_PER_STEP === 0) yield;
    }
  }

  *#timeInto(
    rows: Rows,
    name: string,
    buckets: Bucket[],
    resources: PageResources,
    { othersGrown: grown }: Growth,
  ): Steps<void> {
    for (const [index, { sample, bound }] of buckets.entries()) {
      const count = grown.get(sample.key);
      const series = count && ourSeries({ name, labels: sample.labels }, resources);
      for (const [row, sign] of series ? bucketRows(this.reader, series, bound, this.#latency?.under ?? 0) : [])
        rows.add(row, (count ?? 0) * sign);
      if ((index + 1) % SERIES_PER_STEP === 0) yield;
    }
  }

  #logSamples(page: Page): [counter: string, sample: Sample][] {
    return LOG_COUNTERS.flatMap((counter) =>
      (page.samples.get(counter)?.list() ?? []).map((sample): [string, Sample] => [counter, sample]),
    );
  }

  #countLostLogs(page: Page, resources: PageResources, growth: Growth, windowStart: number | null): void {
    const { from, processStartedAt: startedAt, othersGrown } = growth;
    for (const [counter, { key, labels }] of this.#logSamples(page)) {
      const series = ourSeries({ name: counter, labels }, resources);
      if (!series) continue;
      const [release, count] = [this.reader.releaseOf(series), othersGrown.get(key) ?? 0];
      this.lostLogs.add({ counter, labels: series.labels, release, count, from, startedAt }, windowStart);
    }
  }

  /** `wasReset`: the counters fell or changed hands, so requests since the last scrape were left out. */
  *read(
    text: string,
    began: number,
    answeredAt: number,
    windowStart: number | null,
  ): Steps<{ batch: Batch; wasReset: boolean }> {
    const { counter } = this.#config;
    const histograms = [...this.#histograms, ...(this.#durations?.names ?? [])];
    const page = yield* parseSteps(text, [
      counter,
      START_TIME,
      TARGET_INFO,
      ...(this.#policy.tracker.readsLogs ? LOG_COUNTERS : []),
      ...histograms.map((name) => `${name}_bucket`),
    ]);
    if (page.names.size === 0) throw missingCounter(counter, text, page.names);
    const all = page.samples.get(counter) ?? new Samples();
    const samples = yield* this.#pick(all);
    const { name, buckets } = yield* this.#buckets(page);
    const values = new Values(samples.length);
    for (let index = 0; index < samples.length; index += 1) {
      const sample = samples.at(index);
      values.set(sample.key, checked(counter, sample));
    }
    const histogram = this.#durations?.find(page, samples.length > 0);
    const logs = this.#logSamples(page);
    const others = new Values(buckets.length + logs.length + (histogram?.samples.length ?? 0));
    for (const [counter, sample] of logs) others.set(sample.key, checked(counter, sample));
    for (const { sample } of buckets) others.set(sample.key, checked(name, sample));
    if (histogram) yield* histogram.storeIn(others);

    // Also when the counter is missing: if it appears later, it is then known to have started from zero.
    const startedAt = startTimeOf(page.samples.get(START_TIME)?.list(1)[0]?.value, answeredAt);
    const resources = new PageResources(page, this.#config, this.#policy);
    const release = this.reader.releaseOf({
      exporter: HAND_WRITTEN,
      labels: {},
      attributes: resources.own?.attributes,
    });
    const growth = this.#counters.advance(release, values, startedAt, began, others);
    this.#countLostLogs(page, resources, growth, windowStart);
    if (!isDeclared(page.names, counter)) throw missingCounter(counter, text, page.names);
    this.#requireMatch(all, samples);

    const rows = new Rows(this.#names, this.#policy);
    yield* this.#countInto(rows, samples, resources, growth);
    const gap = this.#resourceGap ?? resources.gap();
    if (gap?.report.reason === 'unreadable') this.#resourceGap = gap;
    if (gap) throw gap;
    if (growth.trust === 'all') {
      yield* this.#timeInto(rows, name, buckets, resources, growth);
      if (histogram)
        yield* histogram.eachGrown(growth.othersGrown, (series, durations) => {
          const ours = this.#matches(series.labels) && ourSeries(series, resources);
          const row = ours && this.reader.timedOf(ours);
          if (row) rows.timingsOf(row).addAll(durations);
        });
    }
    const { process, from, trust } = growth;
    const processStartedAt = this.reader.exporter?.isProxy ? null : growth.processStartedAt;
    return { batch: { process, processStartedAt, from, to: answeredAt, rows: rows.list() }, wasReset: trust !== 'all' };
  }
}
