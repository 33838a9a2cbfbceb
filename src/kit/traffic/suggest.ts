// Which of an app's metrics count its requests, for `init` and for advice when the configured one is not there.
import { exporterOf, KNOWN_COUNTERS } from './exporters.js';
import { appLabels, plainName, type Series } from './labels.js';
import { resultOf } from './result.js';

/** A regular expression for a whole name, in the syntax that JavaScript and Prometheus share. */
export const COUNTER_NAME = `.*(request|response).*_(total|count)|${KNOWN_COUNTERS.join('|')}`;
/** Requests that the app makes or has yet to answer, sizes, and requests for a metrics or admin page. */
const NOT_SERVED = /client|_active_|_bytes|_size|^promhttp_|_admin_/;

/** The counters that show results, likeliest first: those with paths, then the known ones. */
export function likelyCounters(series: Iterable<Series>): string[] {
  const ranks = new Map<string, number>();
  for (const { name, labels: stored } of series) {
    const [counter, labels] = [plainName(name), appLabels(stored)];
    const exporter = exporterOf(counter, labels);
    if (NOT_SERVED.test(counter) || !resultOf(exporter, labels, { labels: {} })) continue;
    const hasPath = Boolean(exporter.route?.(labels));
    const rank = 4 * Number(hasPath) + 2 * Number(KNOWN_COUNTERS.includes(counter)) + Number(name.endsWith('_total'));
    ranks.set(name, Math.max(rank, ranks.get(name) ?? 0));
  }
  return [...ranks].sort(([a, first], [b, second]) => second - first || a.length - b.length).map(([name]) => name);
}
