// The whole judge on seeded traffic, at the default settings, beside two peers' rules.
// Each run has a fresh hour of the release before, and then up to 15 minutes of the new one, in steps of 10 s.
import { judgeRows } from '../dist/backtest/simulation.js';
import { loadConfig } from '../dist/config/load.js';
import { bucketOf, durationBounds, histogramOf } from '../dist/core/histogram.js';
import { baselineFrom } from '../dist/kit/traffic/source.js';
import { policyOf } from '../dist/run/policy.js';
import { flagger, kayenta } from './peers.mjs';
import { report } from './support.mjs';
import { errorsAt, seeded } from './traffic.mjs';

const RUNS = Number(process.env.RUNS ?? 200);
const [STEP_MS, PAST_STEPS, RUN_STEPS, LIVE] = [10_000, 360, 90, Date.UTC(2026, 0, 1)];
const [USUAL_RATE, PER_SECOND, BURSTS] = [0.002, 20, [1, 5, 20]];
const [random, BOUNDS] = [seeded(20261226), durationBounds()];

async function policyWith(more = {}) {
  const config = { release: 'shop@2', tracker: false, probes: [{ url: 'http://localhost/healthz' }], ...more };
  const loaded = await loadConfig({ ...config, traffic: { accessLog: { path: 'access.log' } } }, { env: {} });
  return policyOf(loaded, [], { startedAt: LIVE, since: LIVE, command: '', commit: null });
}

/** Each route's share of the traffic and typical time. The last has 0.5% of the requests. */
const ROUTES = [
  { route: '/products', share: 0.7, ms: 40 },
  { route: '/cart', share: 0.245, ms: 90 },
  { route: '/reports', share: 0.05, ms: 900 },
  { route: '/refund', share: 0.005, ms: 120 },
];

/** Log-normal, with most times within a factor of 2 of the typical one. */
const SPREAD = Array.from({ length: 4096 }, () =>
  Math.exp(0.4 * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random())),
);

/** `slower`, `reports` and `isDown` go by the second: a factor on all times, one on the slow route's share, and an outage. */
function batchesOf(first, steps, traffic) {
  const { rate = USUAL_RATE, burst = 1, perSecond = PER_SECOND, slower, reports, isDown, broken } = traffic;
  const fails = errorsAt(rate, burst, random);
  return Array.from({ length: steps }, (_, step) => {
    const second = (step * STEP_MS) / 1000;
    const shares = ROUTES.map(({ route, share }) => share * ((route === '/reports' && reports?.(second)) || 1));
    const whole = shares.reduce((a, b) => a + b);
    const sums = ROUTES.map(() => ({ good: 0, bad: 0, times: [] }));
    for (let request = 0; request < perSecond * 10; request += 1) {
      let [index, left] = [0, random() * whole];
      for (; left >= shares[index] && index < ROUTES.length - 1; index += 1) left -= shares[index];
      const sum = sums[index];
      if (fails() || isDown?.(second + request / perSecond) || ROUTES[index].route === broken) sum.bad += 1;
      else {
        const bucket = bucketOf(
          BOUNDS,
          ROUTES[index].ms * SPREAD[Math.floor(random() * 4096)] * (slower?.(second) ?? 1),
        );
        sum.good += 1;
        sum.times[bucket] = (sum.times[bucket] ?? 0) + 1;
      }
    }
    const rows = sums.flatMap(({ good, bad, times }, index) => [
      { route: ROUTES[index].route, status: 200, count: good, durations: histogramOf(BOUNDS, times) },
      { route: ROUTES[index].route, status: 500, count: bad },
    ]);
    const from = first + step * STEP_MS;
    return {
      process: 'log',
      processStartedAt: null,
      from,
      to: from + STEP_MS,
      rows: rows.filter(({ count }) => count),
    };
  });
}

const [COMPARING, BUDGET] = [await policyWith(), await policyWith({ errors: { budget: '1%' } })];
const percent = (share) => `${(share * 100).toFixed(1)}%`;

/** `after` is how the new release differs from `before`. With `before: null` there is no past. */
function measure(before, after, policy = COMPARING, runs = RUNS) {
  const range = { from: LIVE - PAST_STEPS * STEP_MS, until: LIVE };
  const ends = Array.from({ length: runs }, () => {
    const baseline = baselineFrom(before ? batchesOf(range.from, PAST_STEPS, before) : [], range, policy);
    const { outcome, at, findings } = judgeRows(
      policy,
      baseline,
      batchesOf(LIVE, RUN_STEPS, { ...before, ...after }),
      LIVE,
    );
    const isClean = findings.find(({ id }) => id === 'errors').evidence.server_errors === 0;
    return { outcome, isClean, minutes: (at - LIVE) / 60_000 };
  });
  const share = (outcome) => ends.filter((end) => end.outcome === outcome).length / runs;
  const minutes = (ends.reduce((sum, end) => sum + end.minutes, 0) / runs).toFixed(1);
  const shares = ['verified', 'unproven', 'failed'].map((outcome) => (100 * share(outcome)).toFixed(1));
  const clean = ends.filter(({ outcome, isClean }) => outcome === 'verified' && isClean).length / runs;
  const withoutError = clean > 0 ? ` (${percent(clean)} verified with no error)` : '';
  return { share, clean, minutes, text: `${shares.join(' / ')}%, ${minutes} min${withoutError}` };
}

/** A share that is at its limit comes out over it in half of all samples, so two standard errors are allowed. */
function atMost(what, found, outcome, limit, exempt = 0) {
  const holds = found.share(outcome) - exempt <= limit + 2 * Math.sqrt((limit * (1 - limit)) / RUNS);
  report(what, found.text, `${outcome} at most ${percent(limit)}`, holds);
  return found;
}

const warmUp = { slower: (second) => (second < 50 ? 10 : 1) };
const drift = { reports: (second) => 1 + Math.min(9, second / 20) };
const ours = new Map();

console.log('Verified / unproven / failed, and the mean time to the verdict');
for (const burst of BURSTS) {
  const usual = { burst };
  ours.set(`${USUAL_RATE} ${burst}`, atMost(`Bursts of ${burst}, the same rate`, measure(usual, {}), 'failed', 0.05));
  atMost('  with a warm-up and a drifting mix', measure(usual, { ...warmUp, ...drift }), 'failed', 0.05);
  ours.set(`0.012 ${burst}`, atMost('  worse by the allowed rise', measure(usual, { rate: 0.012 }), 'verified', 0.05));
  // A run with `minRequests` and no error at all passes by a rule of its own, which the guarantee does not cover.
  const quiet = measure({ burst, rate: 0.02, perSecond: 1 }, { rate: 0.03 });
  atMost(
    '  the same at 1 request a second, from 2%, but for passes with no error',
    quiet,
    'verified',
    0.05,
    quiet.clean,
  );
  ours.set(`0.05 ${burst}`, atMost('  5% errors', measure(usual, { rate: 0.05 }), 'verified', 0.01));
  atMost('  a route with 0.5% of the traffic always fails', measure(usual, { broken: '/refund' }), 'verified', 0.01);
  atMost(
    '  5% errors under a budget of 1%, with no past',
    measure(null, { burst, rate: 0.05 }, BUDGET),
    'verified',
    0.05,
  );
}
atMost('A hiccup of 3 s', measure({}, { isDown: (second) => second >= 68.5 && second < 71.5 }), 'failed', 0.05);
atMost('1.3 times as slow', measure({}, { slower: () => 1.3 }), 'failed', 0.05);
atMost('Twice as slow', measure({}, { slower: () => 2 }), 'verified', 0.01);
atMost('From 0.01% to 0.89%', measure({ rate: 0.0001 }, { rate: 0.0089 }), 'verified', 0.05);
report('The same 2% at 1 request a second', measure({ rate: 0.02, perSecond: 1 }, {}).text);
report(
  '5% in bursts of 20 under a budget, with no past, at 2 requests a second',
  measure(null, { burst: 20, rate: 0.05, perSecond: 2 }, BUDGET).text,
);

console.log('\nShare passed, and mean minutes to the verdict: prodproof | Flagger | Kayenta');
for (const [rate, burst] of [USUAL_RATE, 0.012, 0.05].flatMap((one) => [1, 20].map((length) => [one, length]))) {
  const minutesOf = (fails) => () =>
    Array.from({ length: PER_SECOND * 60 }, fails).filter(Boolean).length / (PER_SECOND * 60);
  const peers = [flagger, kayenta].map((peer) => {
    const ends = Array.from({ length: RUNS }, () =>
      peer(...[rate, USUAL_RATE].map((one) => minutesOf(errorsAt(one, burst, random)))),
    );
    const minutes = ends.reduce((sum, end) => sum + end.minutes, 0) / RUNS;
    return `${percent(ends.filter(({ passed }) => passed).length / RUNS)}, ${minutes.toFixed(1)} min`;
  });
  const { share, minutes } = ours.get(`${rate} ${burst}`);
  console.log(
    `     ${percent(rate)} in bursts of ${burst}: ${percent(share('verified'))}, ${minutes} min | ${peers.join(' | ')}`,
  );
}
