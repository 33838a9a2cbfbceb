// The comparison with the release before, on seeded traffic, beside two peers' rules.
// The baseline is an hour of 200,000 requests at 0.2%, in slices of 10 s. The verdict is asked for after every error,
// and after every tenth request.
import { burstOf, normalOf, totalOf } from '../dist/core/comparison/normal.js';
import { outagesIn } from '../dist/core/comparison/outages.js';
import { burstOnRoute, isMuchWorse, isSuspicious, isWithin, isWorse } from '../dist/core/comparison/tests.js';
import { flagger, kayenta } from './peers.mjs';
import { report } from './support.mjs';
import { errorsAt, seeded } from './traffic.mjs';

const [BASELINE, SLICES, USUAL_RATE, CONFIDENCE] = [200_000, 360, 0.002, 0.95];
const [MIN_REQUESTS, MOST_REQUESTS, PER_MINUTE] = [300, 50_000, Math.round(BASELINE / 60)];
const RUNS = Number(process.env.RUNS ?? 2000);
const BURSTS = [1, 5, 20];
const RARE_SHARE = 0.005;
const random = seeded(20261226);

/** Route 0 has 0.5% of the traffic, and the others share the rest as 1/rank. */
function routesOf(count) {
  const weights = Array.from({ length: count - 1 }, (_, rank) => 1 / (rank + 1));
  const sum = weights.reduce((a, b) => a + b, 0);
  const shares = [RARE_SHARE, ...weights.map((weight) => (weight / sum) * (1 - RARE_SHARE))];
  const wheel = shares.flatMap((share, route) => Array(Math.round(share * 20_000)).fill(route));
  return { shares, pick: () => wheel[Math.floor(random() * wheel.length)] };
}

function baselineOf(burst, routes) {
  const [fails, size] = [errorsAt(USUAL_RATE, burst, random), Math.round(BASELINE / SLICES)];
  const badOn = routes.shares.map(() => 0);
  const slices = Array.from({ length: SLICES }, (_, index) => {
    let bad = 0;
    for (let n = 0; n < size; n += 1) if (fails()) bad += 1;
    return { from: index, until: index + 1, requests: size, bad };
  });
  for (let left = totalOf(slices).bad; left > 0; left -= 1) badOn[routes.pick()] += 1;
  const outages = outagesIn(slices);
  const kept = slices.filter(({ from }) => !outages.some((one) => from >= one.from && from < one.until));
  const normal = normalOf(totalOf(kept), burstOf(kept));
  const ofRoute = (route) =>
    normalOf(
      { requests: routes.shares[route] * BASELINE, bad: badOn[route] },
      burstOnRoute(normal.burst, routes.shares[route]),
    );
  return { slices, normal, ofRoute };
}

/** With `broken`, route 0 always fails. With `toTheEnd`, only a failure ends the run, as under a long `stableFor`. */
function run({ rate, burst, points = 0.01, routes, broken, toTheEnd }) {
  const { normal, ofRoute } = baselineOf(burst, routes);
  const [fails, rise, all] = [errorsAt(rate, burst, random), { points }, { requests: 0, bad: 0 }];
  const [byRoute, failing] = [routes.shares.map(() => ({ requests: 0, bad: 0 })), new Set()];
  const ended = (verdict) => ({ verdict, requests: all.requests, onRoute: byRoute[0].requests });
  while (all.requests < MOST_REQUESTS) {
    const route = routes.pick();
    const bad = Number(fails() || (broken && route === 0) || 0);
    for (const sample of [all, byRoute[route]])
      Object.assign(sample, { requests: sample.requests + 1, bad: sample.bad + bad });
    if (bad) {
      failing.add(route);
      const onRoute = isMuchWorse(byRoute[route], ofRoute(route), 'routeErrors', routes.shares.length, CONFIDENCE);
      if (onRoute || isWorse(all, normal, rise, CONFIDENCE)) return ended('failed');
    }
    if (toTheEnd || all.requests < MIN_REQUESTS || all.requests % 10 !== 0 || !isWithin(all, normal, rise, CONFIDENCE))
      continue;
    if (![...failing].some((one) => isSuspicious(byRoute[one], ofRoute(one), 'routeErrors'))) return ended('verified');
  }
  return ended('unproven');
}

const [FEW, MANY] = [routesOf(3), routesOf(300)];
const percent = (share) => `${(share * 100).toFixed(1)}%`;

function measure(scenario, runs = RUNS) {
  const ends = Array.from({ length: runs }, () => run({ routes: FEW, ...scenario }));
  const of = (verdict) => ends.filter((end) => end.verdict === verdict);
  const mean = (verdict) =>
    Math.round(of(verdict).reduce((sum, { requests }) => sum + requests, 0) / of(verdict).length);
  return { ends, of, mean, share: (verdict) => of(verdict).length / runs };
}

const atMost = (what, share, limit) => report(what, percent(share), `at most ${percent(limit)}`, share <= limit);
const within = (what, requests, limit) => report(what, `${requests} requests`, `at most ${limit}`, requests <= limit);

for (const burst of BURSTS) {
  const same = measure({ rate: USUAL_RATE, burst });
  atMost(`Bursts of ${burst}, the same rate: failed`, same.share('failed'), 0.05);
  if (burst === 1) within('  verified, on average, after', same.mean('verified'), 700);
  else report('  verified', `${percent(same.share('verified'))}, after ${same.mean('verified')} requests`);
  const watched = measure({ rate: USUAL_RATE, burst, routes: MANY, toTheEnd: true }, RUNS / 2);
  atMost('  with 300 routes, watched for 50,000 requests: failed', watched.share('failed'), 0.05);
  atMost('  worse by exactly the allowed rise: verified', measure({ rate: 0.012, burst }).share('verified'), 0.05);
  const bad = measure({ rate: 0.05, burst });
  atMost('  5% errors: verified', bad.share('verified'), 0.01);
  if (burst === 1) within('  5% errors: failed, on average, after', bad.mean('failed'), 120);
  else report('  5% errors: failed', `${percent(bad.share('failed'))}, after ${bad.mean('failed')} requests`);
  const { ends } = measure({ rate: USUAL_RATE, burst, routes: MANY, broken: true, toTheEnd: true }, RUNS / 4);
  const quick = ends.filter(({ verdict, onRoute }) => verdict === 'failed' && onRoute <= 6).length / ends.length;
  report(
    '  a route with 0.5% of the traffic always fails: failed within 6 of its requests',
    percent(quick),
    'at least 95%',
    quick >= 0.95,
  );
}
const small = measure({ rate: 0.006, burst: 1, points: 0.002 });
report(
  '0.6%, with 0.2% allowed: failed',
  percent(small.share('failed')),
  'at least 95%',
  small.share('failed') >= 0.95,
);
within('  on average, after', small.mean('failed'), 2000);
const early = measure({ rate: USUAL_RATE, burst: 1, routes: MANY, broken: true });
report('That broken route, with no stableFor: verified before it has failed twice', percent(early.share('verified')));
report('0.7%, with 1% allowed: failed all the same', percent(measure({ rate: 0.007, burst: 1 }).share('failed')));

console.log('\nShare passed, and mean minutes to the verdict: prodproof | Flagger | Kayenta');
for (const [rate, burst] of [USUAL_RATE, 0.012, 0.05].flatMap((one) => [1, 20].map((length) => [one, length]))) {
  const runs = RUNS / 4;
  const ours = measure({ rate, burst }, runs);
  const minutesOf = (fails) => () => {
    let bad = 0;
    for (let n = 0; n < PER_MINUTE; n += 1) if (fails()) bad += 1;
    return bad / PER_MINUTE;
  };
  const peers = [flagger, kayenta].map((peer) =>
    Array.from({ length: runs }, () =>
      peer(...[rate, USUAL_RATE].map((one) => minutesOf(errorsAt(one, burst, random)))),
    ),
  );
  const own = ours.ends.map(({ verdict, requests }) => ({
    passed: verdict === 'verified',
    minutes: requests / PER_MINUTE,
  }));
  const cell = (ends) =>
    `${percent(ends.filter(({ passed }) => passed).length / runs)}, ${(ends.reduce((sum, { minutes }) => sum + minutes, 0) / runs).toFixed(1)} min`;
  console.log(`     ${percent(rate)} in bursts of ${burst}: ${[own, ...peers].map(cell).join(' | ')}`);
}
