// Which of an app's metrics counts its requests, for advice when the configured one is not there.
import { hasStatus, type Labels, pathAmong } from './labels.js';

/** A regular expression for a whole name, in the syntax that JavaScript and Prometheus share. */
export const COUNTER_NAME = '.*(request|response).*_(total|count)';
/** Requests that the app makes, and scrapes of its metrics page. */
const NOT_SERVED = /client|^promhttp_/;

/** Of one series for each metric, the likeliest: it must show statuses, and should show paths. */
export function likeliestCounter(series: Iterable<[name: string, labels: Labels]>): string | undefined {
  const usable = [...series].filter(([name, labels]) => !NOT_SERVED.test(name) && hasStatus(labels));
  const rank = ([name, labels]: [string, Labels]): number =>
    2 * Number(pathAmong(labels, {}) !== null) + Number(name.endsWith('_total'));
  return usable.sort((a, b) => rank(b) - rank(a) || a[0].length - b[0].length)[0]?.[0];
}
