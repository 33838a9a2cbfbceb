// Finds the histogram of response times, classic or native, and reads both as two buckets: the threshold's and +Inf.
import { sumOf } from '../../core/numbers.js';
import type { Settings } from '../../kit/source.js';
import {
  boundMs,
  bucketRows,
  histogramNames,
  requireBucket,
  type Signed,
  unitMsOf,
} from '../../kit/traffic/histogram.js';
import type { Recognised, SeriesReader } from '../../kit/traffic/series-reader.js';
import type { Bucket, PrometheusApi, RawSeries } from './api.js';
import { oneOf, printSelector, type Selector } from './selector.js';

type Latency = NonNullable<Settings['latency']>;

/** A threshold inside a native bucket that is at most this wide moves to its nearer edge, so by under 5%. */
const WIDEST_BUCKET = 1.1;

export interface Timings {
  selector: Selector;
  /** The answer to `selector`, as series with an `le` label. */
  bucketsOf(series: RawSeries[]): RawSeries[];
  rowsOf(reader: SeriesReader, series: Recognised): Signed;
}

function fastAmong(name: string, buckets: Bucket[], unitMs: number, underMs: number): number {
  const inMs = (bound: number): number => boundMs(String(bound), unitMs);
  const across = buckets.find(({ lower, upper }) => inMs(lower) < underMs && underMs < inMs(upper));
  if (across && across.upper > across.lower * WIDEST_BUCKET)
    requireBucket(name, new Set([inMs(across.lower), inMs(across.upper)]), underMs);
  return sumOf(buckets, ({ lower, upper, count }) => (inMs((lower + upper) / 2) < underMs ? count : 0));
}

function native(selector: Selector, { under, unit }: Latency): Timings {
  const unitMs = unitMsOf(selector.name, unit);
  const split = ({ labels, samples, buckets }: RawSeries): RawSeries[] => [
    { labels: { ...labels, le: '+Inf' }, samples },
    {
      labels: { ...labels, le: String(under) },
      samples: samples.map(([at]) => [at, fastAmong(selector.name, buckets?.get(at) ?? [], unitMs, under)]),
    },
  ];
  return {
    selector,
    bucketsOf: (series) => series.filter(({ buckets }) => buckets).flatMap(split),
    rowsOf: (reader, series) => bucketRows(reader, series, boundMs(series.labels.le ?? '', 1), under),
  };
}

function classic({ name, matchers }: Selector, bounds: string[], { under, unit }: Latency): Timings {
  const unitMs = unitMsOf(name, unit);
  requireBucket(name, new Set(bounds.map((le) => boundMs(le, unitMs))), under);
  const wanted = bounds.filter((le) => [under, Infinity].includes(boundMs(le, unitMs)));
  return {
    selector: { name: `${name}_bucket`, matchers: [...matchers, oneOf('le', wanted)] },
    bucketsOf: (series) => series,
    rowsOf: (reader, series) => bucketRows(reader, series, boundMs(series.labels.le ?? '', unitMs), under),
  };
}

export async function findTimings(
  api: PrometheusApi,
  { name: counter, matchers }: Selector,
  latency: Latency,
  signal: AbortSignal,
): Promise<Timings | undefined> {
  const ask = (query: string): Promise<RawSeries[]> => api.instant(query, Date.now(), signal);
  for (const name of histogramNames(latency.histogram, counter)) {
    const found = await ask(`count by (le) (${printSelector({ name: `${name}_bucket`, matchers })})`);
    const bounds = found.flatMap(({ labels }) => labels.le ?? []);
    if (bounds.length > 0) return classic({ name, matchers }, bounds, latency);
    const bare = await ask(printSelector({ name, matchers }));
    if (bare.some(({ buckets }) => buckets)) return native({ name, matchers }, latency);
  }
  return undefined;
}
