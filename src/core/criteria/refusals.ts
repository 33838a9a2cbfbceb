// What the traffic criterion says about 4xx answers, and about routes of `traffic.paths` that do not answer well.
import { type Endpoint, type Entry, requestsIn, type Traffic } from '../comparison/endpoints.js';
import { comparisonOf, keepsFailing } from '../facts/comparison.js';
import { isEnough, servedSoFar } from '../facts/served.js';
import { addTo, sumOf } from '../numbers.js';
import { wantedKeys } from '../paths.js';
import { countOf, isClientError, isGood, isServerError } from '../rows.js';
import { list, number, plural } from '../words.js';
import type { Case, Shortfall } from './finding.js';

/** A baseline shows "the same" if its share of 4xx answers is at most this many points lower. */
const SAME_SHARE = 0.15;
/** Until there are this many, too little traffic is the better explanation. */
const FEWEST_REFUSED = 10;

/** How many requests have each name, the most frequent first. */
function countBy<Name>(rows: Entry[], nameOf: (row: Entry) => Name): [Name, number][] {
  const counts = new Map<Name, number>();
  for (const row of rows) addTo(counts, nameOf(row), row.count);
  return [...counts].filter(([, count]) => count > 0).sort(([, a], [, b]) => b - a);
}

const describe = (counts: [unknown, number][], most?: number): string =>
  list(
    counts.map(([name, count]) => `${name} (${number(count)})`),
    most,
  );

const refusedIn = ({ stretches }: Traffic): Entry[] => stretches.flatMap(({ rows }) => rows.filter(isClientError));

export function mostlyRefused({ policy, facts }: Case, reproduce: string): Shortfall | false {
  const { before, users } = comparisonOf(policy, facts);
  if (2 * users.refused <= requestsIn(users)) return false;
  if (users.refused < FEWEST_REFUSED && !isEnough(policy, servedSoFar(policy, facts))) return false;
  // On the same mix of endpoints: one that has always been refused may only have got more requests.
  const usualOn = ({ key }: Endpoint): number => {
    const earlier = before?.endpoints.get(key);
    return earlier && requestsIn(earlier) > 0 ? earlier.refused / requestsIn(earlier) : 0;
  };
  const usual = sumOf(users.endpoints.values(), (endpoint) => usualOn(endpoint) * requestsIn(endpoint));
  if (before && usual >= users.refused - SAME_SHARE * requestsIn(users)) return false;
  const rows = refusedIn(users);
  const [[status] = [400]] = countBy(rows, (row) => row.status);
  const where = describe(countBy(rows, (row) => `${row.status}${row.route === null ? '' : ` on ${row.route}`}`));
  return {
    status: 'unproven',
    reason: 'client_errors',
    summary: `${number(users.refused)} of ${plural(requestsIn(users), 'real request')} got a 4xx answer: ${where}`,
    next: `Check that users can sign in and reach these routes. If such answers are normal here, set traffic.accept4xx: [${status}].`,
    reproduce,
    waiting: 'mostly 4xx answers',
  };
}

/** A route of `traffic.paths` that is reached, and mostly does not answer well. */
export function failingPaths({ policy, facts }: Case, reproduce: string): Shortfall[] {
  const entries = [...servedSoFar(policy, facts).entries.values()];
  return Object.entries(policy.traffic.paths).flatMap(([key, wanted]) => {
    const rows = entries.filter(({ route }) => wantedKeys(policy, route).includes(key));
    const [good = 0, failed = 0, refused = 0] = [isGood, isServerError, isClientError].map((keep) =>
      countOf(rows, keep),
    );
    if (failed + refused <= good) return [];
    const fails = keepsFailing(policy, facts, key);
    if (!fails && good >= wanted && failed <= good) return [];
    const results = countBy(
      rows.filter((row) => isServerError(row) || isClientError(row)),
      ({ status, failure }) => failure ?? status,
    );
    const summary = `${key} was reached ${plural(good + failed + refused, 'time')}, and answered ${describe(results, 5)}`;
    const next = fails
      ? "Roll back, then read the app's logs for this route."
      : "Read the app's logs for this route. If these answers are right, it needs requests that succeed.";
    return { status: fails ? 'fail' : 'unproven', reason: 'route_failing', summary, next, reproduce, waiting: summary };
  });
}

/** All 4xx answers by status, and the note about them. */
export function refusalEvidence({ policy, facts }: Case): { byStatus: Record<string, number>; notes: string[] } {
  const { after, users } = comparisonOf(policy, facts);
  const statuses = countBy(refusedIn(after), ({ status }) => status);
  const others = after.refused - users.refused;
  const rest = others > 0 ? `; ${number(others)} of them are scanners', open tabs' or accepted` : '';
  return {
    byStatus: Object.fromEntries(statuses.map(([status, count]) => [status, Math.round(count)])),
    notes: after.refused > 0 ? [`4xx answers, besides these requests: ${describe(statuses, 5)}${rest}`] : [],
  };
}
