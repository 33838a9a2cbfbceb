// Fast and slow answers from a histogram of response times.
import { duration, list } from '../../core/words.js';
import { Gap } from '../source.js';
import type { Unit } from './config.js';
import { histogramsBeside } from './exporters.js';
import { plainName } from './labels.js';
import type { Described, Recognised, SeriesReader } from './series-reader.js';

const USUAL = [
  'http_request_duration_seconds',
  'http_server_request_duration_seconds',
  'http_server_requests_seconds',
  'http_request_duration_ms',
  'http_server_duration_milliseconds',
];

const UNIT_MS: Record<Unit, number> = { s: 1000, ms: 1, us: 1e-3, ns: 1e-6 };

/** By a word in the name, or because OpenTelemetry or Envoy fixes the unit of that name. */
const UNIT_OF_NAME: [Unit, RegExp][] = [
  ['ms', /_(ms|millis|milliseconds)(_|$)|^(http|rpc)_server_duration$|^envoy_.*_rq_time$/],
  ['us', /_(us|micros|microseconds)(_|$)/],
  ['ns', /_(ns|nanos|nanoseconds)(_|$)/],
  ['s', /_(s|secs?|seconds)(_|$)|http_server_request_duration$|rpc_server_call_duration$/],
];

/** The histograms that may hold the response times, likeliest first. */
export function histogramNames(named: string | undefined, counter: string): string[] {
  if (named) return [named.replace(/_bucket$/, '')];
  const siblings = counter.endsWith('_count')
    ? [counter.slice(0, -6)]
    : [...histogramsBeside(counter), counter.replace(/s?_total$/, '_duration_seconds')];
  return [...new Set([...siblings, ...USUAL])];
}

/** For a comparison, which nobody pointed at a histogram: only those that time the very requests of this counter. */
export function ownHistogramNames(named: string | undefined, counter: string): string[] {
  const names = histogramNames(named, counter);
  if (named || counter.endsWith('_count')) return names.slice(0, 1);
  return /^http_/.test(counter) ? names : names.filter((name) => !USUAL.includes(name));
}

/** How many milliseconds one unit of the histogram is, if that is known. */
export function knownUnitMs(histogram: string, configured: Unit | undefined): number | undefined {
  const unit = configured ?? UNIT_OF_NAME.find(([, pattern]) => pattern.test(plainName(histogram)))?.[0];
  return unit && UNIT_MS[unit];
}

export function unitMsOf(histogram: string, configured: Unit | undefined): number {
  const unitMs = knownUnitMs(histogram, configured);
  if (unitMs) return unitMs;
  throw new Gap('unreadable', `the name of ${histogram} does not say what its unit is`, {
    next: 'Set latency.unit to s, ms, us or ns.',
  });
}

export const boundMs = (le: string, unitMs: number): number =>
  /inf/i.test(le) ? Infinity : Number((Number(le) * unitMs).toPrecision(12));

/** Between two buckets, a histogram cannot say which side of the threshold an answer fell on. */
export function requireBucket(histogram: string, bounds: Set<number>, underMs: number): void {
  if (bounds.size === 0 || bounds.has(underMs)) return;
  const finite = [...bounds].filter(Number.isFinite).sort((a, b) => a - b);
  const nearest = [finite.findLast((bound) => bound < underMs), finite.find((bound) => bound > underMs)].flatMap(
    (bound) => (bound === undefined ? [] : bound < 1000 ? `${bound}ms` : `${bound / 1000}s`),
  );
  if (nearest.length === 0)
    throw new Gap('unreadable', `${histogram} shows no buckets here, as is the case with a native histogram`, {
      next: 'Read it through traffic.prometheus, or name another in latency.histogram.',
    });
  throw new Gap(
    'misconfigured',
    `latency.under is ${duration(underMs)}, but ${histogram} has no such bucket; the nearest are ${list(nearest)}`,
    {
      next: `Set latency.under to ${nearest.join(' or ')}, or add the bucket to the app.`,
      question: `Should latency.under be ${nearest.join(' or ')}?`,
    },
  );
}

/** The rows that a series adds to, each with its sign. */
export type Signed = [row: Described, sign: number][];

/** Slow answers are those in the +Inf bucket less those in the threshold's. Other buckets add to nothing. */
export function bucketRows(reader: SeriesReader, series: Recognised, bound: number, underMs: number): Signed {
  const slow = bound === underMs || bound === Infinity ? reader.timingOf(series, 'slow') : undefined;
  if (!slow) return [];
  if (bound === Infinity) return [[slow, 1]];
  return [
    [{ ...slow, status: 'fast' }, 1],
    [slow, -1],
  ];
}
