// `backtest` on six hours in the real Prometheus.
import { beforeAll, expect, test } from 'vitest';
import { Backfill } from '../support/backfill.js';
import { backtestOf } from '../support/past-log.js';
import { startPrometheus } from '../support/prometheus.js';

const past = new Backfill();
const HOUR = 3600;
const BOUNDS = ['0.05', '0.1', '0.25', '0.5', '1', '+Inf'];
const timeOf = (ago) => new Date((past.now - ago) * 1000).toISOString();
const at = (...agos) => agos.flatMap((ago) => ['--at', timeOf(ago)]);
/** The seconds of a stretch that have passed at `ago`. */
const passed = (ago, from, until) => Math.max(0, from - Math.max(ago, until));

/** Three requests a second. They fail for 20 minutes from three hours ago, and are slow from 90 minutes ago. */
function shop(ago, put) {
  const age = 86_400 - ago;
  const [failed, slow] = [passed(ago, 3 * HOUR, 3 * HOUR - 1200), 3 * passed(ago, 1.5 * HOUR, 1.5 * HOUR - 1200)];
  put('process_start_time_seconds', '', past.now - 86_400);
  put('http_requests_total', 'path="/a",code="200"', 3 * age - failed);
  put('http_requests_total', 'path="/a",code="500"', failed);
  for (const [index, le] of BOUNDS.entries())
    put(
      'http_request_duration_seconds_bucket',
      `path="/a",le="${le}"`,
      [0, 3 * age - slow][Math.min(1, index)] + (index >= 4 ? slow : 0),
    );
}

let url;
beforeAll(async () => {
  for (const instance of ['a', 'b']) past.scrape(`job="shop",instance="${instance}"`, { from: 6 * HOUR }, shop);
  for (const stretch of [{ from: 6 * HOUR, until: 4 * HOUR - 120 }, { from: 3.5 * HOUR }])
    past.scrape('job="patchy",instance="a"', stretch, shop);
  ({ url } = await startPrometheus({}, { data: await past.write() }));
});

function backtest(job, args) {
  const traffic = { prometheus: { url, selector: `http_requests_total{job="${job}"}` } };
  return backtestOf({ 'prodproof.yaml': JSON.stringify({ traffic }) }, args);
}

test('a calm moment verifies, and errors and slow answers fail', async () => {
  const { moments, stderr } = await backtest('shop', [...at(4.5 * HOUR, 3 * HOUR, 1.5 * HOUR), '--json']);
  expect(moments, stderr).toMatchObject([
    { outcome: 'verified', seconds: expect.toSatisfy((seconds) => seconds >= 180 && seconds <= 220) },
    { outcome: 'failed', cause: expect.stringMatching(/^errors: /) },
    { outcome: 'failed', cause: expect.stringMatching(/^latency: /) },
  ]);
  expect(moments[0].requests).toBeGreaterThanOrEqual(6 * 165);
  expect(moments[0].requests).toBeLessThanOrEqual(6 * moments[0].seconds);
});

test('faults are added to counters and histograms', async () => {
  const { stdout } = await backtest('shop', at(4.5 * HOUR));
  expect(stdout).toMatch(/5% errors +1 +1 +0 +0/);
  expect(stdout).toMatch(/twice as slow +1 +\d +\d +0/);
  expect(stdout).toContain('Not tried: empty answers');
});

test('of the last day, the moments before its first sample are left out', async () => {
  const { moments, stderr } = await backtest('shop', ['--json']);
  expect(moments.length).toBeOneOf([11, 12]);
  expect(stderr).toMatch(/Left out 3\d moments, since the samples that were read go from/);
});

test('time in which nothing was scraped is neither verified nor a quiet night', async () => {
  const { moments, stderr } = await backtest('patchy', [...at(5 * HOUR, 4 * HOUR, 3.8 * HOUR, 2 * HOUR), '--json']);
  const notJudged = { outcome: 'unproven', cause: expect.stringMatching(/^not judged/) };
  expect(moments.slice(0, 3), stderr).toMatchObject([{ outcome: 'verified' }, notJudged, notJudged]);
});

test.each([
  ['shop', at(20 * HOUR, 2 * HOUR), /the moment \S+ is outside the past of Prometheus/],
  ['nothing', [], /has nothing from .*no series matches/],
])('exit 1 for job %s with %j', async (job, args, message) => {
  const { code, stderr } = await backtest(job, args);
  expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
});
