// Which of a worker's metrics counts its jobs, and how it marks the failed ones.
import type { FailWhen } from './config.js';
import type { Series } from './labels.js';
import { listedFailure } from './result.js';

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
