// Ways in which a release can be bad, as changes to the rows that it served.
import { countOver, durationBounds, histogramOf, isNarrow, joinHistograms, quantileOf } from '../core/histogram.js';
import { getOrCreate } from '../core/numbers.js';
import type { Batch, Histogram, Row } from '../core/observations.js';
import { isIgnored } from '../core/paths.js';
import { isWorker, type Policy } from '../core/policy.js';
import { countOf, isGood } from '../core/rows.js';

const ERROR_SHARE = 0.05;
/** A route that is small enough to hide in the figures of the whole service, and large enough to be reached. */
const ROUTE_SHARE = { least: 0.02, usual: 0.1, most: 0.5 };
/** Nobody would notice if a faster answer took twice as long. */
const NOTICEABLE_MS = 50;
/** An answer of this size or less is as good as empty already. */
const SMALL_BYTES = 200;

type Random = () => number;
type Change = (row: Row) => Row | Row[];

export interface Fault {
  /** What the service must have for this fault to show. */
  needs: string;
  /** Undefined if a service whose past are these rows cannot show the fault. The same seed gives the same changes. */
  fit(past: Row[], policy: Policy, seed: number): ((batch: Batch) => Batch) | undefined;
}

/** Mulberry32. */
function seeded(seed: number): Random {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

const fault = (
  needs: string,
  changeFor: (past: Row[], policy: Policy, random: Random) => Change | false | undefined,
): Fault => ({
  needs,
  fit(past, policy, seed) {
    const real = past.filter(({ route }) => route === null || !isIgnored(policy, route));
    const change = changeFor(real, policy, seeded(seed));
    return change ? (batch) => ({ ...batch, rows: batch.rows.flatMap(change) }) : undefined;
  },
});

const isOk = (row: Row): boolean => isGood(row) && (row.status ?? 0) >= 200 && (row.status ?? 0) < 300;

/** A histogram that is a series of its own may have no status. */
const durationsOf = (rows: Row[]): Histogram =>
  joinHistograms(rows.map((row) => (row.status === null || isGood(row) ? (row.durations ?? []) : [])));

const isNoticeable = (rows: Row[]): boolean => (quantileOf(durationsOf(rows), 0.5) ?? 0) >= NOTICEABLE_MS;

function partOf(row: Row, count: number): Row {
  const scaled = (histogram?: Histogram): Histogram | undefined =>
    histogram?.map(([over, upTo, all]) => [over, upTo, (all * count) / row.count]);
  return { ...row, count, durations: scaled(row.durations), sizes: scaled(row.sizes) };
}

const someFail =
  (random: Random): Change =>
  (row) => {
    const failed = isGood(row) ? Math.min(row.count, Math.floor(row.count * ERROR_SHARE + random())) : 0;
    if (failed === 0) return row;
    return [partOf(row, row.count - failed), { ...partOf(row, failed), status: 500 }].filter(({ count }) => count > 0);
  };

/** The slower answers fall into the buckets that the source would have put them in. */
function slower(times: number, past: Row[], policy: Policy, random: Random): Change {
  const seen = joinHistograms(past.map(({ durations = [] }) => durations));
  const edges = [...seen.flatMap(([over, upTo]) => [over, upTo ?? 0]), policy.latency?.underMs ?? 0];
  const bounds = seen.every((bucket) => isNarrow(bucket) || bucket[1] === null)
    ? durationBounds(policy.latency?.underMs)
    : [...new Set(edges.filter((edge) => edge > 0))].sort((a, b) => a - b);
  return (row) => {
    if (!row.durations) return row;
    const offset = random();
    const over = [0, ...bounds].map((bound) => Math.floor(countOver(row.durations ?? [], bound / times) + offset));
    const counts = over.map((count, index) => count - (over[index + 1] ?? 0));
    return { ...row, durations: histogramOf(bounds, counts) };
  };
}

/** Keeps `change` to one route that mostly answers well, and has a small share of the requests. */
function oneRoute(past: Row[], random: Random, change: Change, fits = (_: Row[]) => true): Change | undefined {
  const byRoute = new Map<string, Row[]>();
  for (const row of past) if (row.route !== null) getOrCreate(byRoute, row.route, () => []).push(row);
  const all = countOf(past, isGood);
  const routes = [...byRoute]
    .map(([route, rows]) => ({ route, rows, share: countOf(rows, isGood) / all }))
    .filter(({ rows, share }) => share >= ROUTE_SHARE.least && share <= ROUTE_SHARE.most && fits(rows))
    .filter(({ rows }) => 2 * countOf(rows, isGood) > countOf(rows))
    .sort((a, b) => a.share - b.share);
  const small = routes.filter(({ share }) => share <= ROUTE_SHARE.usual);
  const chosen = small[Math.floor(random() * small.length)] ?? routes[0];
  return chosen && ((row) => (row.route === chosen.route ? change(row) : row));
}

const withSize = (row: Row, upTo: number): Row => (row.sizes ? { ...row, sizes: [[upTo - 1, upTo, row.count]] } : row);

export const FAULTS = {
  '5% errors': fault('requests with a status', (past, _, random) => past.some(isGood) && someFail(random)),
  'one route fails': fault('a route with 2% to 50% of the requests', (past, _, random) =>
    oneRoute(past, random, (row) => (isGood(row) ? { ...row, status: 500 } : row)),
  ),
  'twice as slow': fault(
    `response times with a median of ${NOTICEABLE_MS}ms or more`,
    (past, policy, random) => isNoticeable(past) && slower(2, past, policy, random),
  ),
  'one route five times as slow': fault(
    `a route with 2% to 50% of the requests that takes ${NOTICEABLE_MS}ms or more`,
    (past, policy, random) => oneRoute(past, random, slower(5, past, policy, random), isNoticeable),
  ),
  'all redirected': fault(
    'HTTP answers with a status of 2xx',
    (past, policy) =>
      !isWorker(policy) && past.some(isOk) && ((row) => (isOk(row) ? withSize({ ...row, status: 302 }, 1) : row)),
  ),
  'empty answers': fault(`sizes of answers, with a median of over ${SMALL_BYTES} bytes`, (past) => {
    const sizes = joinHistograms(past.filter(isOk).map(({ sizes = [] }) => sizes));
    return (quantileOf(sizes, 0.5) ?? 0) > SMALL_BYTES && ((row) => (isOk(row) ? withSize(row, 2) : row));
  }),
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;
