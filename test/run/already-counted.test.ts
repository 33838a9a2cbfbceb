import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { AlreadyCounted } from '../../src/run/already-counted.js';

const READ_EVERY_MS = 10_000;
const START = Date.UTC(2026, 0);
const endOf = (step) => START + (step + 1) * READ_EVERY_MS;

const row = fc.record({
  route: fc.constantFrom('/cart', '/pay', '/healthz'),
  status: fc.constantFrom(200, 201, 404, 500, 503),
  count: fc.integer({ min: 1, max: 50 }),
});
/** What was served between two reads. */
const step = fc.array(row, { maxLength: 6 });
/** For each process of the verifier, the steps that it sees for the first time. */
const lives = fc.array(fc.array(step, { minLength: 1, maxLength: 4 }), { minLength: 2, maxLength: 4 });

const keyOf = ({ route, status }) => `${route} ${status}`;

function totals(rows, by = keyOf) {
  const sums = {};
  for (const one of rows) sums[by(one)] = (sums[by(one)] ?? 0) + one.count;
  return sums;
}

const merged = (rows) =>
  Object.entries(totals(rows)).map(([key, count]) => ({ ...rows.find((one) => keyOf(one) === key), count }));

const batchOf = (from, to, rows) => ({ process: '1', processStartedAt: START, from, to, rows: merged(rows) });
const batchOfStep = (rows, index) => batchOf(endOf(index - 1), endOf(index), rows);

const rowsIn = (reads) => reads.flatMap(({ batches }) => batches).flatMap(({ rows }) => rows);

/** What a newly opened source reports at its first read, of all steps so far. */
const SOURCES = {
  'a metrics page': (steps) => [batchOf(null, endOf(steps.length - 1), steps.flat())],
  'a log': (steps) => steps.map(batchOfStep),
};

/** The rows that a run counts over all its lives. The first step of each is served while no process looks. */
function counted(firstRead, allLives, nameIn = (path) => path) {
  const [reads, served] = [[], []];
  for (const [life, steps] of allLives.entries()) {
    const already = life > 0 && new AlreadyCounted(reads);
    const named = (rows) => rows.map((one) => ({ ...one, route: nameIn(one.route, life) }));
    for (const [index, rows] of steps.entries()) {
      const last = served.push(rows) - 1;
      const batches = index === 0 ? firstRead(served.map(named)) : [batchOfStep(named(rows), last)];
      reads.push({ kind: 'requests', at: endOf(last), batches: already ? already.leaveOut(batches) : batches });
    }
  }
  return rowsIn(reads);
}

test.each(Object.entries(SOURCES))('from %s, each request is counted once through any kills', (_, firstRead) => {
  fc.assert(fc.property(lives, (all) => void expect(totals(counted(firstRead, all))).toEqual(totals(all.flat(2)))));
});

test.each(Object.entries(SOURCES))('from %s, paths that get other names are no new requests', (_, firstRead) => {
  const kindOf = ({ status }) => (status < 400 ? 'good' : status);
  fc.assert(
    fc.property(lives, (all) => {
      const rows = counted(firstRead, all, (path, life) => (path === '/healthz' ? path : `${path}/${life}`));
      expect(totals(rows, kindOf)).toEqual(totals(all.flat(2), kindOf));
    }),
  );
});

/** Replicas that started together, as Prometheus reports them: each one's first scrape, and then its growth. */
const replicas = fc.record({
  processStartedAt: fc.constantFrom(START, null),
  /** For each life of the verifier, what each replica has served since the last. A later replica may be missing at first. */
  lives: fc.array(fc.array(step, { minLength: 1, maxLength: 3 }), { minLength: 2, maxLength: 4 }),
  newestFirst: fc.boolean(),
});

test('from Prometheus, each request of each replica is counted once through any kills', () => {
  const property = fc.property(replicas, ({ processStartedAt, lives: all, newestFirst }) => {
    const [reads, history] = [[], []];
    for (const [life, served] of all.entries()) {
      for (const [replica, rows] of served.entries()) {
        const process = `shop/pod-${replica} ${(processStartedAt ?? 0) / 1000}`;
        const from = history.some((batch) => batch.process === process) ? endOf(life - 1) : null;
        history.push({ ...batchOf(from, endOf(life), rows), process, processStartedAt });
      }
      const batches = newestFirst ? history.toReversed() : [...history];
      reads.push({
        kind: 'requests',
        at: endOf(life),
        batches: life ? new AlreadyCounted(reads).leaveOut(batches) : batches,
      });
    }
    expect(totals(rowsIn(reads))).toEqual(totals(all.flat(2)));
  });
  fc.assert(property);
});

test('a page with no start time whose counters are reset is never counted too high', () => {
  const pageLives = fc.array(
    fc.record({ isReset: fc.boolean(), steps: fc.array(step, { minLength: 1, maxLength: 3 }) }),
    {
      minLength: 3,
      maxLength: 5,
    },
  );
  const good = (rows) => totals(rows, ({ status }) => status < 400).true ?? 0;
  const property = fc.property(pageLives, (all) => {
    let [reads, onPage, index] = [[], [], 0];
    for (const { isReset, steps } of all) {
      const already = new AlreadyCounted(reads);
      if (isReset) onPage = [];
      for (const [place, rows] of steps.entries()) {
        onPage.push(...rows);
        const batch = place === 0 ? batchOf(null, endOf(index), onPage) : batchOfStep(rows, index);
        reads.push({
          kind: 'requests',
          at: endOf(index++),
          batches: already.leaveOut([{ ...batch, processStartedAt: null }]),
        });
      }
    }
    expect(good(rowsIn(reads))).toBeLessThanOrEqual(good(all.flatMap(({ steps }) => steps.flat())));
  });
  fc.assert(property);
});

test('of counters that were reset in between, only the failures count', () => {
  const good = (count) => ({ route: '/cart', status: 200, count });
  const failed = { route: '/cart', status: 500, count: 1 };
  const already = new AlreadyCounted([
    { kind: 'requests', at: endOf(0), batches: [batchOf(null, endOf(0), [good(40)])] },
  ]);
  expect(already.leaveOut([batchOf(null, endOf(1), [good(9), failed])])).toMatchObject([{ rows: [failed] }]);
});

describe('durations and sizes', () => {
  const readOf = (rows) => [{ kind: 'requests', at: endOf(0), batches: [batchOf(null, endOf(0), rows)] }];
  const restOf = (before, rows) =>
    new AlreadyCounted(readOf(before)).leaveOut([{ ...batchOf(null, endOf(1), []), rows }])[0].rows;

  test.each(['/cart', '/…'])('of old requests are taken off with them, under the name %s', (route) => {
    const old = { method: 'GET', route: '/cart', status: 200, count: 3, durations: [[8, 10, 3]], sizes: [[2, 4, 3]] };
    const again = {
      ...old,
      route,
      count: 5,
      durations: [
        [8, 10, 4],
        [90, 110, 1],
      ],
      sizes: [[2, 4, 5]],
    };
    expect(restOf([old], [again])).toEqual([
      {
        ...again,
        count: 2,
        durations: [
          [8, 10, 1],
          [90, 110, 1],
        ],
        sizes: [[2, 4, 2]],
      },
    ]);
  });

  test("in a histogram's own rows are taken off too", () => {
    const timed = (count) => ({ route: '/cart', status: null, count: 0, durations: [[0, 100, count]] });
    expect([restOf([timed(7)], [timed(7)]), restOf([timed(7)], [timed(9)])]).toEqual([[], [timed(2)]]);
  });

  test('each method and build pays for its own requests', () => {
    const rows = (...counts) =>
      [{ method: 'POST' }, { build: 'new' }, { build: 'old' }].map((own, n) => ({
        ...own,
        route: '/a',
        status: 200,
        count: counts[n],
      }));
    expect(restOf(rows(0, 0, 4).slice(2), rows(1, 2, 4))).toEqual(rows(1, 2, 0).slice(0, 2));
  });
});
