// What the real Prometheus gives a comparison: a baseline, response times, and the two sides of a canary.
import { beforeAll, describe, expect, test } from 'vitest';
import { joinDurations } from '../../src/core/durations.js';
import { Backfill } from '../support/backfill.js';
import { criterion, expectOutcome, OLD, Production } from '../support/production.js';
import { startPrometheus } from '../support/prometheus.js';

const [COUNTER, BUCKET] = ['http_requests_total', 'http_request_duration_seconds_bucket'];
const START = 'process_start_time_seconds';
const BOUNDS = ['0.05', '0.1', '0.5', '+Inf'];

function useJob(world, url, job) {
  world.config.traffic = { minRequests: 20, prometheus: { url, selector: `${COUNTER}{job="${job}"}` } };
  world.config.compare = true;
  return world;
}

const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);
const durationsIn = (rows) => joinDurations(rows.map(({ durations = [] }) => durations));

describe.concurrent('with a stored past', () => {
  const past = new Backfill();
  /** The window starts so many seconds ago, and the baseline an hour before that. */
  const [WINDOW, BEGIN] = [60, 3660];
  const HOUR = { from: BEGIN + 300 };
  const [GOOD, BAD] = ['path="/a",code="200"', 'path="/a",code="500"'];
  /** One request a second, all of them in one bucket. */
  const serve = (put, count, bucket = 1, labels = GOOD) => {
    put(COUNTER, labels, count);
    for (const [index, le] of BOUNDS.entries()) put(BUCKET, `${labels},le="${le}"`, index >= bucket ? count : 0);
  };
  const pod = (job, instance, born, scrapes, page) =>
    past.scrape(`job="${job}",instance="${instance}"`, scrapes, (ago, put) => {
      const startedAgo = typeof born === 'function' ? born(ago) : born;
      put(START, '', past.now - startedAgo);
      page(startedAgo - ago, put, ago);
    });
  let prometheus;
  beforeAll(async () => {
    pod('steady', 'a', 86_400, HOUR, (age, put, ago) => {
      serve(put, age);
      serve(put, age, 0, 'path="/healthz",code="200"');
      if (ago <= 1800) serve(put, 8, 3, BAD);
    });
    const restarts = (ago) => (ago > 1810 ? 86_400 : 1810);
    pod('churn', 'restarted', restarts, HOUR, (age, put, ago) => serve(put, age, ago > 1810 ? 1 : 2));
    pod('churn', 'brief', 1000, { from: 990, until: 900 }, (age, put) => serve(put, age, 3));
    pod('churn', 'found-late', 86_400, { from: 660 }, (age, put) => serve(put, age, 0));
    pod('attempt', 'old', 86_400, HOUR, (age, put) => serve(put, age, 1, `${GOOD},version="1.9.0"`));
    pod('attempt', 'new', 910, { from: 900, until: 600 }, (age, put) => serve(put, age, 3, `${BAD},version="2.0.0"`));
    pod('pathless', 'a', 86_400, HOUR, (age, put) => put(COUNTER, 'code="200"', age + age / 15));
    pod('statusless', 'a', 86_400, HOUR, (age, put) => put(COUNTER, 'path="/a"', age));
    pod('unborn', 'a', 40, { from: 30 }, (age, put) => serve(put, age));
    for (const instance of ['a', 'b', 'c'])
      pod('fleet', instance, 86_400, { from: 180, until: 60, every: 60 }, (age, put) => {
        for (let index = 0; index < 8000; index += 1) put(COUNTER, `${GOOD},tenant="${index}"`, age / 60);
      });
    prometheus = await startPrometheus({}, { data: await past.write() });
  });
  const view = { windowStart: (past.now - WINDOW) * 1000, needsBaseline: true };
  const read = async (job, id = 'prometheus:baseline', shown = view) =>
    (await useJob(await Production.open(), prometheus.url, job).source(id))(shown);
  const rowsOf = ({ slices }) => slices.flatMap(({ rows }) => rows);

  test('an hour is counted exactly, without health checks, and a burst that made its series keeps its time', async () => {
    const seen = await read('steady');
    expect([sum(seen.series, 'requests'), sum(seen.series, 'failed')]).toEqual([3608, 8]);
    expect(sum(seen.series, 'until') - sum(seen.series, 'from')).toBe(3_600_000);
    const at = (past.now - 1800) * 1000;
    expect(seen.series.filter(({ failed }) => failed)).toEqual([
      { from: at - 15_000, until: at, requests: 23, failed: 8 },
    ]);
    expect(seen.slices.map(({ rows }) => durationsIn(rows))).toEqual(Array(12).fill([[50, 100, 300]]));
  });

  test('a restart and a Pod that came and went count from zero, and an old one that was found late does not', async () => {
    const seen = await read('churn');
    const [beforeRestart, afterRestart, brief, late] = [1845, 1750, 100, 600];
    expect(sum(seen.series, 'requests')).toBe(beforeRestart + afterRestart + brief + late);
    expect(durationsIn(rowsOf(seen))).toEqual([
      [0, 50, late],
      [50, 100, 1800],
      [100, 500, afterRestart],
      [500, null, brief],
    ]);
  });

  test('an earlier attempt at this release is no part of it', async () => {
    const seen = await read('attempt');
    expect([sum(seen.series, 'requests'), sum(seen.series, 'failed'), seen.releases]).toEqual([3600, 0, ['1.9.0']]);
    expect(seen.attempts).toEqual([{ from: (past.now - 910) * 1000, until: (past.now - 600) * 1000 }]);
  });

  test('without paths, the scrapes are taken off', async () => {
    expect(sum((await read('pathless')).series, 'requests')).toBe(3600);
  });

  test('a past whose failures cannot be seen is a gap, and none at all is absent', async () => {
    expect(await read('statusless')).toMatchObject({ kind: 'gap', reason: 'unreadable' });
    expect(await read('unborn')).toMatchObject({ kind: 'absent' });
  });

  test('of a big fleet some targets are read, with a note', async () => {
    const seen = await read('fleet');
    expect([sum(seen.series, 'requests'), seen.notes]).toEqual([
      2 * 2 * 8000,
      ['The counter has so many samples that the baseline is only 2 of 3 targets'],
    ]);
  });

  test('it is not read while the verdict does not need it', async () => {
    expect(await read('steady', 'prometheus:baseline', { ...view, needsBaseline: false })).toBeNull();
  });

  test("the run's own answers are timed, through a restart", async () => {
    const seen = await read('churn', 'prometheus', { windowStart: (past.now - 1860) * 1000 });
    expect(durationsIn(seen.batches.filter(({ from }) => from !== null).flatMap(({ rows }) => rows))).toEqual([
      [0, 50, 660],
      [50, 100, 45],
      [100, 500, 1810],
      [500, null, 90],
    ]);
  });

  test('no histogram is a note', async () => {
    expect(await read('pathless', 'prometheus')).toMatchObject({
      kind: 'requests',
      notes: [expect.stringContaining('latency.histogram')],
    });
  });
});

describe.concurrent('a canary beside the old release, with no label on either', () => {
  const CASES = { healthy: {}, failing: { failEvery: 5 }, slow: { bucket: 3 } };
  const pairs = {};
  /** At each scrape, the Pod has served 100 more requests. */
  function busy(world, { failEvery = 100, bucket = 1 }) {
    let served = 0;
    world.users.perTick = 0;
    world.app.moreMetrics = () => {
      const good = 100 - 100 / failEvery;
      world.serve('/checkout', 200, good);
      world.serve('/checkout', 500, 100 - good);
      served += good;
      return BOUNDS.map((le, at) => `${BUCKET}{path="/checkout",le="${le}"} ${at >= bucket ? served : 0}\n`).join('');
    };
  }
  beforeAll(async () => {
    for (const [job, fault] of Object.entries(CASES)) {
      const [old, canary] = [await Production.open(), await Production.open()];
      old.app.startedAt = Date.now() - 86_400_000;
      busy(old, {});
      busy(canary, fault);
      pairs[job] = [old, canary];
    }
    const jobs = Object.entries(pairs).map(([job, pair]) => [job, pair.map(({ url }) => url)]);
    const prometheus = await startPrometheus(Object.fromEntries(jobs));
    for (const [job, [, canary]] of Object.entries(pairs)) {
      await prometheus.scraped(job, 2);
      Object.assign(useJob(canary, prometheus.url, job).config, { alongside: OLD, compare: { errors: '3%' } });
      canary.config.stableFor = '3s';
    }
  });

  test('one with the same errors as the old Pod verifies against it', async () => {
    const document = await pairs.healthy[1].verify();
    expectOutcome(document, 'verified');
    const { baseline, rows } = criterion(document, 'errors').evidence.comparison;
    expect([baseline.origin, rows[0].before.errors / rows[0].before.requests]).toEqual(['alongside', 0.01]);
    expect(criterion(document, 'traffic').evidence.requests).toBeLessThanOrEqual(
      pairs.healthy[1].counters.get('path="/checkout",status="200"'),
    );
    expect(criterion(document, 'latency')).toMatchObject({ status: 'pass', evidence: { baseline_p95_ms: 98 } });
  });

  test.each([
    ['failing', 'errors:worse_than_before'],
    ['slow', 'latency:worse_than_before'],
  ])('a %s one fails', async (job, why) => {
    expectOutcome(await pairs[job][1].verify(), 'failed', why);
  });
});
