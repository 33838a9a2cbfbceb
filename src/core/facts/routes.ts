// What became of the requests to each route.
import { addTo, sumOf } from '../numbers.js';
import { wantedKeys } from '../paths.js';
import type { Policy } from '../policy.js';
import { shownOver } from '../statistics.js';
import { number } from '../words.js';
import { type Entry, isClientError, isGood, isServerError } from './requests.js';
import type { Served } from './served.js';

/** A route keeps failing once over half of its requests are shown to fail. Five in a row are enough. */
const MOSTLY_FAILING = { budget: 0.5, confidence: 0.9 };

export const countOf = (entries: Entry[], keep: (entry: Entry) => boolean): number =>
  sumOf(entries, (entry) => (keep(entry) ? entry.count : 0));

/** For example ["500 (12)", "404 (3)"], the most frequent first. */
function describeResults(entries: Entry[]): string[] {
  const counts = new Map<string, number>();
  for (const { status, failure, count } of entries) addTo(counts, failure ?? String(status), count);
  return [...counts].sort(([, a], [, b]) => b - a).map(([result, count]) => `${result} (${number(count)})`);
}

export function resultsOnRequired(
  policy: Policy,
  served: Served,
  key: string,
): { good: number; failed: number; refused: number; results: string[] } {
  const entries = served.entries.filter(({ path }) => wantedKeys(policy, path).includes(key));
  const [good = 0, failed = 0, refused = 0] = [isGood, isServerError, isClientError].map((keep) =>
    countOf(entries, keep),
  );
  return {
    good,
    failed,
    refused,
    results: describeResults(entries.filter((one) => isServerError(one) || isClientError(one))),
  };
}

export function keepsFailing(served: Served, good: number, failed: number): boolean {
  const bad = Math.max(0, failed - (served.serverErrors - served.certainServerErrors));
  return shownOver({ requests: good + failed, bad }, MOSTLY_FAILING);
}
