// Response times for a comparison, from all the buckets of a histogram.
import type { Durations } from '../../core/observations.js';

const NOT_COMPARED = 'Response times are not compared';
const BESIDE = 'beside latency.under and latency.budget';

export const noHistogramNote = (counter: string): string =>
  `${NOT_COMPARED}: no histogram with buckets belongs to ${counter}. Add one to the app, or name it in latency.histogram, ${BESIDE}`;

export const noUnitNote = (histogram: string): string =>
  `${NOT_COMPARED}: the name of ${histogram} does not say what its unit is. Set latency.unit, ${BESIDE}`;

export const tooManyBucketsNote = (histogram: string): string =>
  `${NOT_COMPARED}: ${histogram} has too many series. Name a smaller histogram in latency.histogram, ${BESIDE}`;

export const someReplicasNote = (histogram: string): string =>
  `Response times are those of some of the replicas only, since ${histogram} has so many series`;

/**
 * From the buckets of one series, each of which holds all answers up to its bound. Without the last bucket there are
 * none, since the slowest answers would be missing.
 */
export function durationsOf(cumulative: [upTo: number, count: number][]): Durations {
  const found: Durations = [];
  let [over, below] = [0, 0];
  for (const [upTo, count] of cumulative.toSorted(([a], [b]) => a - b)) {
    if (count > below) found.push([over, Number.isFinite(upTo) ? upTo : null, count - below]);
    [over, below] = [upTo, Math.max(below, count)];
  }
  return over === Infinity ? found : [];
}
