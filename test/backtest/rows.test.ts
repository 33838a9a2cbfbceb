// The parts of a backtest on made-up rows: the faults, and a lookback that is too large to keep as it is.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FAULTS } from '../../src/backtest/faults.js';
import { Sweep } from '../../src/backtest/sweep.js';
import { loadConfig } from '../../src/config/load.js';
import { countIn, durationBounds, joinHistograms, quantileOf } from '../../src/core/histogram.js';
import { countOf, isServerError } from '../../src/core/rows.js';
import { policyOf } from '../../src/run/policy.js';
import { minute, START } from '../support/past-log.js';

const config = { release: '1', tracker: false, probes: [{ url: 'http://app.invalid/' }] };
const loaded = await loadConfig({ ...config, traffic: { accessLog: { path: 'access.log' } } }, { env: {} });
const policy = policyOf(loaded, [], { startedAt: START, since: null, command: 'test', commit: null });
const batchOf = (rows, from = START) => ({ process: '', processStartedAt: null, from, to: from + 10_000, rows });
const durationsIn = ({ rows }) => joinHistograms(rows.map(({ durations = [] }) => durations));

const BOUNDS = durationBounds();
const loggedRow = fc
  .record({
    route: fc.constantFrom('/a', '/b', '/c', '/d', '/healthz'),
    status: fc.constantFrom(200, 200, 200, 304, 404, 500),
    count: fc.integer({ min: 1, max: 500 }),
    bucket: fc.integer({ min: 20, max: 40 }),
  })
  .map(({ bucket, ...row }) => ({
    ...row,
    durations: [[BOUNDS[bucket], BOUNDS[bucket + 1], row.count]],
    sizes: [[1024, 2048, row.count]],
  }));

test.each(Object.keys(FAULTS))('"%s" changes a copy, keeps the number of requests, and is seeded', (name) => {
  let changed = 0;
  fc.assert(
    fc.property(fc.array(loggedRow, { minLength: 1, maxLength: 12 }), fc.nat(), (rows, seed) => {
      const [batch, before] = [batchOf(rows), JSON.stringify(rows)];
      const [spoiled, again] = [0, 1].map(() => FAULTS[name].fit(rows, policy, seed)?.(batch) ?? batch);
      changed += Number(JSON.stringify(spoiled.rows) !== before);
      expect([JSON.stringify(rows), again, countOf(spoiled.rows)]).toEqual([before, spoiled, countOf(rows)]);
      expect(countIn(durationsIn(spoiled))).toBeCloseTo(countOf(rows));
    }),
  );
  expect(changed).toBeGreaterThan(50);
});

test('one request in twenty fails, also where each is a row of its own', () => {
  const rows = Array(20_000).fill({ route: '/a', status: 200, count: 1 });
  const failed = countOf(FAULTS['5% errors'].fit(rows, policy, 1)(batchOf(rows)).rows, isServerError);
  expect(Math.abs(failed - 1000)).toBeLessThan(100);
});

test("slower answers fall into a log's narrow buckets, or into a histogram's own", () => {
  const slowed = (durations) => {
    const rows = [{ route: '/a', status: null, count: 0, durations }];
    return durationsIn(FAULTS['twice as slow'].fit(rows, policy, 1)(batchOf(rows)));
  };
  expect(quantileOf(slowed([[108, 128, 1000]]), 0.5)).toBeCloseTo(236, -1);
  const wide = slowed([
    [50, 100, 900],
    [100, 250, 300],
  ]);
  expect(wide).toEqual([
    [100, 250, 950],
    [250, null, 250],
  ]);
});

test('a lookback that had to be made coarser gives the verdicts that the whole one gives', () => {
  const moments = [minute(65), minute(71.5)];
  const batches = Array.from({ length: 90 * 6 }, (_, step) => {
    const from = START + step * 10_000;
    const rows = Array.from({ length: 150 }, (_, n) => ({ route: `/page-${n}`, status: 200, count: 2 }));
    const failed = from >= moments[1] ? 30 : step % 7;
    return batchOf([...rows, { route: '/page-0', status: 500, count: failed }], from);
  });
  const judge = (size) => {
    const sweep = new Sweep(policy, moments, false);
    for (let first = 0; first < batches.length; first += size) {
      const piece = batches.slice(first, first + size);
      sweep.take(piece, { through: piece.at(-1).to, filtered: true, isScraped: false });
    }
    return sweep.finish();
  };
  const inPieces = judge(6);
  expect(inPieces.map(({ outcome }) => outcome)).toEqual(['verified', 'failed']);
  expect(inPieces).toEqual(judge(Infinity));
});
