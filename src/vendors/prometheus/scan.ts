// One pass forwards through the samples of a service. The run makes one, and so does its baseline.

import { isServerError } from '../../core/facts/requests.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { answersAs } from '../../core/releases.js';
import { list } from '../../core/words.js';
import type { Gap, Setup } from '../../kit/source.js';
import { HAND_WRITTEN } from '../../kit/traffic/exporters.js';
import { SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import { ResourceFilter, TARGET_INFO } from '../../kit/traffic/resource.js';
import type { PathNames } from '../../kit/traffic/rows.js';
import { type Described, type Recognised, recognised, SeriesReader } from '../../kit/traffic/series-reader.js';
import { START_TIME } from '../../kit/traffic/start-time.js';
import type { PrometheusApi, RawSeries } from './api.js';
import type { PrometheusConfig } from './config.js';
import { Growth, type Step } from './growth.js';
import type { Moment } from './resources.js';
import { equal, type Matcher, narrowed, oneOf, printSelector, type Selector } from './selector.js';
import { LOOKBACK_MS, type Target, Targets, targetId } from './targets.js';

/** What the sources of one config share. */
export interface Connection {
  api: PrometheusApi;
  config: PrometheusConfig;
  setup: Setup;
  namesFor(policy: Policy): PathNames;
}

/** A series, and where it is from. */
export interface Followed extends Recognised {
  targetId: string;
  target: Target;
}

/** Building a series' labels is about as much work as this many of its samples. */
const SERIES_AS_SAMPLES = 8;

export class Scan {
  readonly targets = new Targets();
  readonly reader: SeriesReader;
  #connection: Connection;
  #jobs = new Set<string>();
  #only: Matcher[];
  #counters: Growth;
  #filter: ResourceFilter | undefined;

  /** It counts from `since` on. `only` narrows the targets down. */
  constructor(connection: Connection, policy: Policy, since: number, only: Matcher[] = []) {
    const { selector, resource } = connection.config;
    this.#filter = resource && new ResourceFilter(resource, policy, 'traffic.prometheus.resource');
    this.#connection = connection;
    this.#only = only;
    this.#counters = new Growth(since);
    this.reader = new SeriesReader(connection.setup.config.traffic, policy, {
      labels: selector.matchers.map(({ label }) => label),
      advise: (label, value) =>
        `Set traffic.prometheus.selector to this service's series, such as ${printSelector(narrowed(selector, equal(label, value)))}.`,
    });
  }

  // One query for each name, since Google's managed Prometheus refuses a pattern for `__name__`.
  #about = (name: string): Selector => ({ name, matchers: [oneOf('job', this.#jobs), ...this.#only] });

  addJobsOf(series: RawSeries[]): void {
    for (const { labels } of series) if (labels.job) this.#jobs.add(labels.job);
  }

  /** Another metric of the jobs that have been met. */
  async beside(name: string, from: number, until: number, signal: AbortSignal): Promise<RawSeries[]> {
    return this.#jobs.size > 0 ? this.#connection.api.range(this.#about(name), from, until, signal) : [];
  }

  async upAt(at: number, signal: AbortSignal): Promise<RawSeries[]> {
    return this.#jobs.size > 0 ? this.#connection.api.instant(printSelector(this.#about('up')), at, signal) : [];
  }

  /**
   * Learns about the targets of these series, and returns the times of the good scrapes that are news. Call it after
   * they were read, so that every sample of theirs has its start time.
   */
  async meet(series: RawSeries[], from: number, until: number, signal: AbortSignal): Promise<number[]> {
    const { targets } = this;
    // A new target needs its past too.
    const start = series.some(({ labels }) => !targets.has(targetId(labels))) ? from - LOOKBACK_MS : from;
    this.addJobsOf(series);
    const [filter, read] = [
      this.#filter,
      (name: string): Promise<RawSeries[]> => this.beside(name, start, until, signal),
    ];
    const [up, starts, infos] = await Promise.all([read('up'), read(START_TIME), filter ? read(TARGET_INFO) : []]);
    for (const { labels } of series) targets.of(labels);
    if (filter)
      for (const one of infos) targets.get(targetId(one.labels))?.resources.learn(one, filter.read(one.labels));
    const scrapes = [...up, ...starts].flatMap((one) => {
      const news = targets.get(targetId(one.labels))?.learn(one) ?? [];
      return this.isForeign(targetId(one.labels)) ? [] : news;
    });
    for (const one of series) targets.of(one.labels).learnPushed(one);
    return scrapes;
  }

  /** Whether `resource` rules this target out, as it is now. One that was not met may yet be ours. */
  isForeign(id: string): boolean {
    return this.#filter !== undefined && this.targets.get(id)?.resources.ours.length === 0;
  }

  /** Whether the target's resources all name another release than this one. */
  runsOtherRelease({ resources: { ours } }: Target, release: string): boolean {
    const named = ours.map(({ attributes }) =>
      this.reader.releaseOf({ exporter: this.reader.exporter ?? HAND_WRITTEN, labels: {}, attributes }),
    );
    return named.length > 0 && named.every((one) => one !== undefined && !answersAs(release, one));
  }

  /** The series with its resource of that moment. Undefined if it was not ours then. */
  asOf(series: Followed, moment: Moment | undefined): Followed | undefined {
    if (!this.#filter) return series;
    if (!moment?.resource.isOurs) return undefined;
    return moment.isSure ? { ...series, attributes: moment.resource.attributes } : series;
  }

  /** Undefined for a series of a target that was not met. */
  identify({ labels: stored, samples }: RawSeries, isCounter = false): Followed | undefined {
    const id = targetId(stored);
    const target = this.targets.get(id);
    if (!target) return undefined;
    const labels = target.withoutOwnPaths(stored);
    const series = { name: labels.__name__ ?? this.#connection.config.selector.name, labels };
    const hasRequests = samples.some(([, value]) => value > 0);
    const mayBeOurs = !this.#filter || samples.some(([at]) => target.resourceAt(stored, at)?.resource.isOurs);
    return {
      ...(isCounter && mayBeOurs ? this.reader.recognise(series, hasRequests) : recognised(series)),
      targetId: id,
      target,
    };
  }

  /** Gives `take` every step of these series. Those that are not ours are left out. */
  *follow(all: RawSeries[], growth: Growth, take: (step: Step, series: Followed) => void): Steps<void> {
    const followed: [RawSeries, Followed][] = [];
    for (const [index, one] of all.entries()) {
      const series = this.identify(one, growth === this.#counters);
      if (series) followed.push([one, series]);
      if ((index + 1) % SERIES_PER_STEP === 0) yield;
    }
    let work = 0;
    for (const [one, series] of followed) {
      for (const step of growth.stepsOf(one, series.target)) {
        const ours = this.asOf(series, step.moment);
        if (ours) take(step, ours);
      }
      work += SERIES_AS_SAMPLES + one.samples.length;
      if (work < SERIES_PER_STEP) continue;
      work = 0;
      yield;
    }
  }

  /** The same for the counter of requests. A step without a row has no requests, or none that count. */
  *count(counters: RawSeries[], take: (step: Step, series: Followed, row?: Described) => void): Steps<void> {
    const byTarget = new Map<Target, RawSeries[]>();
    for (const one of counters) getOrCreate(byTarget, this.targets.of(one.labels), () => []).push(one);
    for (const [target, series] of byTarget) target.learnTotals(series);
    yield* this.follow(counters, this.#counters, (step, series) => {
      const row = step.count > 0 ? this.reader.rowOf(series, step.count) : undefined;
      // Without its resource, a good request may be another release's. A failure must still show.
      take(step, series, row && (step.moment?.isSure !== false || isServerError(row)) ? row : undefined);
    });
    for (const [target, series] of byTarget)
      for (const { samples } of series) target.countedAt = Math.max(target.countedAt, samples.at(-1)?.[0] ?? 0);
  }

  /** Why no count can be used, if that is so. */
  gap(): Gap | undefined {
    return (this.targets.size > 0 ? this.#filter?.gap() : undefined) ?? this.reader.scopeGap();
  }

  notes(): string[] {
    const bare = [...this.targets].flatMap(([id, { resources }]) => (this.#filter && resources.isEmpty ? id : []));
    return [
      ...(bare.length > 0 ? [`Not counted, for want of a ${TARGET_INFO}: ${list(bare)}`] : []),
      ...this.reader.notes(),
    ];
  }

  forget(before: number): void {
    for (const target of this.targets.values()) target.forget(before);
  }
}
