// Fast and slow answers from a histogram of response times.
import type { Row } from '../../core/observations.js';
import { duration, list } from '../../core/words.js';
import { Gap } from '../source.js';
import type { LabelNames } from './config.js';
import { type Labels, pathAmong, releaseAmong } from './labels.js';

const USUAL = [
  'http_request_duration_seconds',
  'http_server_request_duration_seconds',
  'http_server_requests_seconds',
  'http_request_duration_ms',
  'http_server_duration_milliseconds',
];

/** The histograms that may hold the response times, likeliest first. */
export function histogramNames(named: string | undefined, counter: string): string[] {
  if (named) return [named.replace(/_bucket$/, '')];
  const siblings = counter.endsWith('_count')
    ? [counter.slice(0, -6)]
    : [counter.replace(/s?_total$/, '_duration_seconds')];
  return [...new Set([...siblings, ...USUAL])];
}

export const boundMs = (histogram: string, le: string): number =>
  /inf/i.test(le)
    ? Infinity
    : Number((Number(le) * (/_(ms|milliseconds)$/.test(histogram) ? 1 : 1000)).toPrecision(12));

/** Between two buckets, a histogram cannot say which side of the threshold an answer fell on. */
export function requireBucket(histogram: string, bounds: Set<number>, underMs: number): void {
  if (bounds.size === 0 || bounds.has(underMs)) return;
  const finite = [...bounds].filter(Number.isFinite).sort((a, b) => a - b);
  const nearest = [finite.findLast((bound) => bound < underMs), finite.find((bound) => bound > underMs)].flatMap(
    (bound) => (bound === undefined ? [] : bound < 1000 ? `${bound}ms` : `${bound / 1000}s`),
  );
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
export type Signed = [row: Omit<Row, 'count'>, sign: number][];

/** Slow answers are those in the +Inf bucket less those in the threshold's. Other buckets add to nothing. */
export function bucketRows(labels: Labels, bound: number, underMs: number, names: LabelNames, release: string): Signed {
  if (bound !== underMs && bound !== Infinity) return [];
  const about = { path: pathAmong(labels, names), release: releaseAmong(labels, names, release) };
  const [fast, slow] = [
    { ...about, status: 'fast' },
    { ...about, status: 'slow' },
  ] as const;
  return bound === underMs
    ? [
        [fast, 1],
        [slow, -1],
      ]
    : [[slow, 1]];
}
