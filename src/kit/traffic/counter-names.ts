// Which of an app's metrics count its requests or jobs, for `init` and for advice when the configured one is not there.
import type { FailWhen } from './config.js';
import { exporterOf, KNOWN_COUNTERS } from './exporters.js';
import { appLabels, plainName, type Series } from './labels.js';
import { listedFailure, resultOf } from './result.js';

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

export const JOB_COUNTER_NAME = /(job|task|message|event|processed|consumed).*_(total|count)$/;
const RESULT_LABELS = ['result', 'outcome', 'status', 'state'];
/** Patterns, since a counter shows no failed series before its first failure. */
const FAILURES = ['*fail*', '*err*', '*exception*', '*time*out*', '*reject*', '*retr*', '*dead*', '*stall*'];
/** `init` takes a label for a result only if one of its values says that a job went well, or badly. */
const SUCCESS = /^(ok|success\w*|succeeded|complete\w*|done|processed|finished|ack\w*)$/i;

/** For a counter that could not be looked at. */
export const GUESSED_FAIL_WHEN: FailWhen = { result: FAILURES };

export interface JobCounter {
  name: string;
  failWhen: FailWhen;
  /** The values that `failWhen` leaves good, as `label=value`. */
  good: string[];
}

/** Likeliest first. One without a result, such as `jobs_completed_total`, would hide every failure, and is left out. */
export function jobCounters(series: Series[]): JobCounter[] {
  const names = [...new Set(series.map(({ name }) => name))].filter((name) => JOB_COUNTER_NAME.test(name));
  const isTotal = (name: string): number => Number(name.endsWith('_total'));
  names.sort((a, b) => isTotal(b) - isTotal(a) || a.length - b.length);
  return names.flatMap((name) =>
    RESULT_LABELS.flatMap((label) => {
      const failWhen = { [label]: FAILURES };
      const values = [...new Set(series.flatMap((one) => (one.name === name && one.labels[label]) || []))];
      const good = values.filter((value) => !listedFailure(failWhen, () => value));
      const isResult = good.length < values.length || good.some((value) => SUCCESS.test(value));
      return isResult ? { name, failWhen, good: good.map((value) => `${label}=${value}`) } : [];
    }).slice(0, 1),
  );
}
