// What the real Prometheus gives a comparison: a baseline, response times, and the two sides of a canary.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { joinHistograms } from '../../src/core/histogram.js';
import { piecesOf } from '../../src/kit/traffic/source.js';
import { openTraffic, setupOf } from '../../src/run/sources.js';
import { Backfill } from '../support/backfill.js';
import { criterion, expectOutcome, OLD, Production, totalOf } from '../support/production.js';
import { startPrometheus } from '../support/prometheus.js';

const [COUNTER, BUCKET] = ['http_requests_total', 'http_request_duration_seconds_bucket'];
const START = 'process_start_time_seconds';
const BOUNDS = ['0.05', '0.1', '0.5', '+Inf'];

function useJob(world, url, job) {
  world.config.traffic = { minRequests: 20, prometheus: { url, selector: `${COUNTER}{job="${job}"}` } };
  // As often as it scrapes. Faster polls of many runs at once would starve the apps on a slow machine.
  world.config.interval = '500ms';
  return world;
}

const durationsIn = (rows) => joinHistograms(rows.map(({ durations = [] }) => durations));

// The groups run one after the other: work on stored samples would make the live apps miss their scrapes.
describe('with a stored past', () => {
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
    pod('turns', 'a', 86_400, HOUR, (_, put, ago) => serve(put, ago % 30 ? 5000 : 9000));
    pod('wide', 'a', 86_400, { from: 690, until: 60, every: 5 }, (age, put) => {
      put(COUNTER, GOOD, age);
      for (let le = 1; le <= 1200; le += 1) put(BUCKET, `${GOOD},le="${le < 1200 ? le : '+Inf'}"`, age);
    });
    pod('huge', 'a', 86_400, { from: 60, until: 45 }, (age, put) => {
      put(COUNTER, GOOD, age);
      for (let le = 1; le <= 21_000; le += 1) put(BUCKET, `${GOOD},le="${le < 21_000 ? le : '+Inf'}"`, age);
    });
    pod('lossy', 'a', 86_400, { from: 120 }, (age, put, ago) => {
      serve(put, age);
      if (ago <= 30) put('otel_sdk_processor_log_processed_total', 'error_type="queue_full"', 40 - ago);
    });
    // A new Pod every hour, for a day.
    for (let hour = 1; hour <= 24; hour += 1)
      pod(
        'day',
        `pod-${hour}`,
        hour * 3600,
        { from: hour * 3600 - 60, until: (hour - 1) * 3600, every: 60 },
        (age, put) => serve(put, age),
      );
    pod('unborn', 'a', 40, { from: 30 }, (age, put) => serve(put, age));
    for (const instance of ['a', 'b', 'c'])
      pod('fleet', instance, 86_400, { from: 180, until: 60, every: 60 }, (age, put) => {
        for (let index = 0; index < 8000; index += 1) put(COUNTER, `${GOOD},tenant="${index}"`, age / 60);
      });
    prometheus = await startPrometheus({}, { data: await past.write() });
  });
  afterAll(() => prometheus.stop());
  const view = {
    windowStart: (past.now - WINDOW) * 1000,
    baselineEnd: (past.now - WINDOW) * 1000,
    needsBaseline: true,
  };
  const read = async (job, id = 'prometheus:baseline', shown = view) =>
    (await useJob(await Production.open(), prometheus.url, job).source(id))(shown);
  const rowsOf = ({ batches }) => batches.flatMap(({ rows }) => rows);
  const isUsers = ({ route }) => route !== '/healthz';
  const msAgo = (ago) => (past.now - ago) * 1000;

  test.concurrent('an hour is counted exactly, and a burst that made its series keeps its time', async () => {
    const seen = await read('steady');
    const isFailed = ({ status }) => status === 500;
    expect([totalOf(seen, isUsers), totalOf(seen, isFailed)]).toEqual([3608, 8]);
    expect(seen.batches.map(({ from, to }) => to - from)).toEqual(Array(240).fill(15_000));
    const [burst, other] = seen.batches.filter(({ rows }) => rows.some(isFailed));
    expect([burst.from, burst.to, other]).toEqual([msAgo(1815), msAgo(1800), undefined]);
    expect(burst.rows.filter(isUsers)).toMatchObject([
      { route: '/a', status: 200, count: 15, durations: [[50, 100, 15]] },
      { route: '/a', status: 500, count: 8, durations: [[500, null, 8]] },
    ]);
  });

  test.concurrent('a restart and a Pod that came and went count from zero, and an old one that was found late does not', async () => {
    const seen = await read('churn');
    const [beforeRestart, afterRestart, brief, late] = [1845, 1750, 100, 600];
    expect(totalOf(seen)).toBe(beforeRestart + afterRestart + brief + late);
    expect(durationsIn(rowsOf(seen))).toEqual([
      [0, 50, late],
      [50, 100, beforeRestart],
      [100, 500, afterRestart],
      [500, null, brief],
    ]);
  });

  test.concurrent('an earlier attempt at this release keeps its label and its time', async () => {
    const seen = await read('attempt');
    const isOurs = ({ release }) => release === '2.0.0';
    expect([totalOf(seen, ({ release }) => release === '1.9.0'), totalOf(seen, isOurs)]).toEqual([3600, 310]);
    const attempt = seen.batches.filter(({ rows }) => rows.some(isOurs));
    // Its first seconds may share a step with the old Pod's scrape interval.
    expect([msAgo(915), msAgo(910)]).toContain(attempt[0].from);
    expect(attempt.at(-1).to).toBe(msAgo(600));
  });

  test.concurrent('without paths, the scrapes are taken off', async () => {
    expect(totalOf(await read('pathless'))).toBe(3600);
  });

  test.concurrent('a past whose failures cannot be seen is a gap, and none at all is absent', async () => {
    expect(await read('statusless')).toMatchObject({ kind: 'gap', reason: 'unreadable' });
    expect(await read('unborn')).toMatchObject({ kind: 'absent' });
  });

  test.concurrent('a past in which workers took turns behind the target is a gap', async () => {
    expect(await read('turns')).toMatchObject({ kind: 'gap', detail: expect.stringContaining('keep going down') });
  });

  test.concurrent('many buckets are read less often than the counter, and keep the time that they cover', async () => {
    const seen = await read('wide');
    const timed = seen.batches.filter(({ rows }) => durationsIn(rows).length > 0);
    expect(seen.batches.length).toBeGreaterThan(3 * timed.length);
    expect(timed.at(-1).to).toBe(msAgo(WINDOW));
    expect(durationsIn(rowsOf(seen))).toEqual([[0, 1000, (timed.at(-1).to - timed[0].from) / 1000]]);
  });

  test.concurrent('a day comes in small pieces, in order, with each scrape interval apart and every request once', async () => {
    const world = useJob(await Production.open(), prometheus.url, 'day');
    const { shared, policy } = await world.source('prometheus');
    const [source] = await openTraffic(setupOf(await loadConfig(world.save(), { env: world.env }), shared));
    const span = { from: msAgo(86_400), until: msAgo(0), stepMs: 10_000 };
    const pieces = [];
    for await (const piece of piecesOf(source, span, { policy, view: { marks: [] }, signal: shared.signal }))
      pieces.push(piece);
    const [throughs, batches] = [pieces.map(({ through }) => through), pieces.flatMap((piece) => piece.batches)];
    expect(throughs).toEqual(throughs.toSorted((a, b) => a - b));
    expect(throughs.at(-1)).toBe(span.until);
    expect(Math.max(...pieces.map((piece) => piece.batches.length))).toBeLessThanOrEqual(5);
    expect(pieces.slice(1).filter((piece, at) => piece.batches.some(({ from }) => from < throughs[at]))).toEqual([]);
    expect(batches.map(({ from, to }) => [from, to])).toEqual(
      Array.from({ length: 1440 }, (_, minute) => [minute, minute + 1].map((at) => span.from + at * 60_000)),
    );
    expect([totalOf({ batches }), durationsIn(rowsOf({ batches }))]).toEqual([86_400, [[50, 100, 86_400]]]);
  });

  test.concurrent('of a big fleet some targets are read, with a note', async () => {
    const seen = await read('fleet');
    expect([totalOf(seen), seen.notes]).toEqual([
      2 * 2 * 8000,
      ['The counter has so many samples that the baseline is only 2 of 3 targets'],
    ]);
  });

  test.concurrent('it is not read while the verdict does not need it', async () => {
    expect(await read('steady', 'prometheus:baseline', { ...view, needsBaseline: false })).toBeNull();
  });

  test.concurrent("the run's own answers are timed, through a restart", async () => {
    const seen = await read('churn', 'prometheus', { windowStart: (past.now - 1860) * 1000 });
    expect(durationsIn(seen.batches.filter(({ from }) => from !== null).flatMap(({ rows }) => rows))).toEqual([
      [0, 50, 660],
      [50, 100, 45],
      [100, 500, 1810],
      [500, null, 90],
    ]);
  });

  test.concurrent('with latency.under, a histogram that is too big loses other bounds and keeps that one', async () => {
    const world = useJob(await Production.open(), prometheus.url, 'huge');
    world.config.latency = { under: '1s', budget: '5%' };
    const seen = await (await world.source('prometheus'))(view);
    expect([durationsIn(rowsOf(seen)), seen.notes]).toEqual([
      [[0, 1000, 15]],
      [expect.stringContaining('fewer buckets')],
    ]);
  });

  test.concurrent("the SDK's dropped log records are counted once", async () => {
    const world = useJob(await Production.open(), prometheus.url, 'lossy');
    world.config.tracker = { command: 'true' };
    const next = await world.source('prometheus');
    expect([(await next(view)).lostLogs, (await next(view)).lostLogs ?? []]).toEqual([
      [{ why: 'queue_full', count: 40 }],
      [],
    ]);
  });

  test.concurrent('no histogram is a note', async () => {
    expect(await read('pathless', 'prometheus')).toMatchObject({
      kind: 'requests',
      notes: [expect.stringContaining('latency.histogram')],
    });
  });
});

describe('a canary beside the old release, with no label on either', () => {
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

  test.concurrent('one with the same errors as the old Pod verifies against it', async () => {
    const document = await pairs.healthy[1].verify();
    expectOutcome(document, 'verified');
    const { baseline, rows } = criterion(document, 'errors').evidence.comparison;
    expect([baseline.origin, rows[0].before.errors / rows[0].before.requests]).toEqual(['alongside', 0.01]);
    expect(criterion(document, 'traffic').evidence.requests).toBeLessThanOrEqual(
      pairs.healthy[1].counters.get('path="/checkout",status="200"'),
    );
    expect(criterion(document, 'latency')).toMatchObject({ status: 'pass', evidence: { baseline_p95_ms: 98 } });
  });

  test.concurrent.each([
    ['failing', 'errors:route_failing'],
    ['slow', 'latency:worse_than_before'],
  ])('a %s one fails', async (job, why) => {
    expectOutcome(await pairs[job][1].verify(), 'failed', why);
  });
});
