// The histogram that a comparison reads. Classic or native, each of its series is one count with buckets.
import { getOrCreate, sumOf } from '../../core/numbers.js';
import type { Durations } from '../../core/observations.js';
import { durationsOf, noHistogramNote, noUnitNote, tooManyBucketsNote } from '../../kit/traffic/buckets.js';
import { boundMs, knownUnitMs, ownHistogramNames } from '../../kit/traffic/histogram.js';
import { SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import { type Bucket, isTooLarge, type RawSeries } from './api.js';
import type { Connection } from './scan.js';
import { printRange, printSelector, type Selector } from './selector.js';
import { LOOKBACK_MS } from './targets.js';

/** How many buckets are read from all targets together, and from one that has more by itself. */
export const MOST_BUCKETS = { inAll: 20_000, ofOne: 50_000 };
/** A series of a native histogram is about as large as this many classic buckets. */
const NATIVE_AS_BUCKETS = 10;

export interface Histogram {
  name: string;
  selector: Selector;
  isNative: boolean;
  unitMs: number;
  /** The number of its buckets at each instance. */
  sizes: Map<string, number>;
}

async function sizesOf(
  { api }: Connection,
  query: string,
  at: number,
  signal: AbortSignal,
): Promise<Map<string, number>> {
  const found = await api.instant(`count by (instance) (${query})`, at, signal);
  return new Map(found.map(({ labels, samples }) => [labels.instance ?? '', samples[0]?.[1] ?? 0]));
}

async function histogramNamed(
  connection: Connection,
  name: string,
  at: number,
  signal: AbortSignal,
): Promise<Omit<Histogram, 'unitMs'> | undefined> {
  const { matchers } = connection.config.selector;
  const [classic, native] = [
    { name: `${name}_bucket`, matchers },
    { name, matchers },
  ];
  const sizes = await sizesOf(connection, `last_over_time(${printRange(classic, LOOKBACK_MS)})`, at, signal);
  if (sizes.size > 0) return { name, selector: classic, isNative: false, sizes };
  for (const { labels, buckets } of await connection.api.instant(printSelector(native), at, signal)) {
    const instance = labels.instance ?? '';
    if (buckets) sizes.set(instance, (sizes.get(instance) ?? 0) + NATIVE_AS_BUCKETS);
  }
  return sizes.size > 0 ? { name, selector: native, isNative: true, sizes } : undefined;
}

/** Text is a note that says why there is none. */
export async function findHistogram(
  connection: Connection,
  at: number,
  signal: AbortSignal,
): Promise<Histogram | string> {
  const [{ latency }, { name: counter }] = [connection.setup.config, connection.config.selector];
  for (const name of ownHistogramNames(latency?.histogram, counter)) {
    try {
      const found = await histogramNamed(connection, name, at, signal);
      if (!found) continue;
      const unitMs = knownUnitMs(name, latency?.unit);
      if (!unitMs) return noUnitNote(name);
      const isTooMany = [...found.sizes.values()].some((size) => size > MOST_BUCKETS.ofOne);
      return isTooMany ? tooManyBucketsNote(name) : { ...found, unitMs };
    } catch (error) {
      if (isTooLarge(error)) return tooManyBucketsNote(name);
      throw error;
    }
  }
  return noHistogramNote(counter);
}

/** One target in so many can be read. */
export const strideOf = ({ sizes }: Histogram): number =>
  Math.ceil(sumOf(sizes.values(), (size) => size) / MOST_BUCKETS.inAll);

/** Joins the `le` series of a classic histogram into the form of a native one. */
export function* joinBuckets({ isNative }: Histogram, answer: RawSeries[]): Steps<RawSeries[]> {
  if (isNative) return answer.filter(({ buckets }) => buckets);
  const bySeries = new Map<string, { labels: RawSeries['labels']; byTime: Map<number, [number, number][]> }>();
  for (const [index, { labels: all, samples }] of answer.entries()) {
    const { le = 'none', ...labels } = all;
    const bound = boundMs(le, 1);
    const { byTime } = getOrCreate(bySeries, JSON.stringify(labels), () => ({ labels, byTime: new Map() }));
    for (const [at, count] of samples)
      if (bound >= 0 && count >= 0 && count < Infinity) getOrCreate(byTime, at, () => []).push([bound, count]);
    if ((index + 1) % (SERIES_PER_STEP / 8) === 0) yield;
  }
  const joined: RawSeries[] = [];
  for (const { labels, byTime } of bySeries.values()) {
    const [samples, buckets]: [RawSeries['samples'], Map<number, Bucket[]>] = [[], new Map()];
    for (const [at, cumulative] of [...byTime].sort(([a], [b]) => a - b)) {
      if (!cumulative.some(([bound]) => bound === Infinity)) continue;
      const held = durationsOf(cumulative).map(([lower, upper, count]) => ({ lower, upper: upper ?? Infinity, count }));
      samples.push([at, sumOf(held, ({ count }) => count)]);
      buckets.set(at, held);
    }
    if (joined.push({ labels, samples, buckets }) % (SERIES_PER_STEP / 64) === 0) yield;
  }
  return joined;
}

/** Null if a bucket fell or is gone: the process restarted, or its buckets were changed. */
export function grownBetween({ unitMs }: Histogram, before: Bucket[], now: Bucket[]): Durations | null {
  const left = new Map(
    before.filter(({ count }) => count > 0).map(({ lower, upper, count }) => [`${lower} ${upper}`, count]),
  );
  const inMs = (bound: number): number => Number((Math.max(0, bound) * unitMs).toPrecision(6));
  const grown: Durations = [];
  for (const { lower, upper, count } of now) {
    const more = count - (left.get(`${lower} ${upper}`) ?? 0);
    left.delete(`${lower} ${upper}`);
    if (more < 0) return null;
    if (more > 0) grown.push([inMs(lower), upper === Infinity ? null : inMs(upper), more]);
  }
  return left.size > 0 ? null : grown;
}
