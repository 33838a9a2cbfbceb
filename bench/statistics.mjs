// The sequential test beside two fixed rules, on seeded simulated traffic. The budget is 1% at 95% confidence.
import { shownOver, shownUnder } from '../dist/core/statistics.js';
import { report } from './support.mjs';
import { errorsAt, seeded } from './traffic.mjs';

const TARGET = { budget: 0.01, confidence: 0.95 };
const MIN_REQUESTS = 300;

const random = seeded(20_261_225);

/** For each count of errors, the test is a threshold on the requests. Bisecting for it once makes a look cheap. */
const thresholds = [];
function thresholdsAt(bad) {
  const first = (holds) => {
    let [low, high] = [Math.max(0, bad - 1), 1e8];
    while (high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (holds({ requests: middle, bad })) high = middle;
      else low = middle;
    }
    return high;
  };
  thresholds[bad] ??= {
    verifiedFrom: first((sample) => shownUnder(sample, TARGET)),
    failedBelow: first((sample) => !shownOver(sample, TARGET)),
  };
  return thresholds[bad];
}

/** Looks after every request. */
function ours(rate, most) {
  const fails = errorsAt(rate, 1, random);
  for (let requests = 1, bad = 0; requests <= most; requests += 1) {
    if (fails()) bad += 1;
    const { verifiedFrom, failedBelow } = thresholdsAt(bad);
    if (requests < failedBelow) return { outcome: 'failed', requests };
    if (requests >= verifiedFrom && requests >= MIN_REQUESTS) return { outcome: 'verified', requests };
  }
  return { outcome: 'unproven', requests: most };
}

function arrivals(mean) {
  let count = 0;
  const pause = () => -Math.log(1 - random());
  for (let time = pause(); time < mean; time += pause()) count += 1;
  return count;
}

/** Five checks, a minute apart, of "at most 1% errors". A minute with no requests passes. */
function fiveChecks(rate, perMinute) {
  for (let minute = 1; minute <= 5; minute += 1) {
    const [bad, good] = [arrivals(perMinute * rate), arrivals(perMinute * (1 - rate))];
    if (bad > 0.01 * (bad + good)) return { outcome: 'failed', minutes: minute };
  }
  return { outcome: 'verified', minutes: 5 };
}

/** Waits a minute, then passes if it reads no error. */
const waitThenRead = (rate, perMinute) => ({
  outcome: arrivals(perMinute * rate) === 0 ? 'verified' : 'failed',
  minutes: 1,
});

const many = (runs, run) => Array.from({ length: runs }, run);
const share = (results, outcome) => results.filter((result) => result.outcome === outcome).length / results.length;
const mean = (results, key) => results.reduce((sum, result) => sum + result[key], 0) / results.length;
const percent = (value) => `${(100 * value).toFixed(1)}%`;

const atBudget = many(10_000, () => ours(0.01, 100_000));
for (const outcome of ['verified', 'failed']) {
  report(
    `False "${outcome}" at the budget, 10,000 runs of up to 100,000 requests`,
    percent(share(atBudget, outcome)),
    'at most 5%',
    share(atBudget, outcome) <= 0.05,
  );
}
for (const [what, rate, most] of [
  ['verify a release with no errors', 0, 375],
  ['fail a release with 5% errors', 0.05, 110],
]) {
  const requests = mean(
    many(10_000, () => ours(rate, 100_000)),
    'requests',
  );
  report(`Mean requests to ${what}`, requests.toFixed(0), `at most ${most}`, requests <= most);
}

console.log(
  '\nVerified / failed / unproven, and the mean time to the verdict. 2,000 runs each; ours has a timeout of 15 minutes.',
);
console.log(
  '| Requests a minute | True rate | prodproof | Five checks of "at most 1%" | Wait a minute, then read |\n|---|---|---|---|---|',
);
for (const perMinute of [2, 60, 6000]) {
  for (const rate of [0.001, 0.05]) {
    const timed = () => {
      const result = ours(rate, perMinute * 15);
      return { ...result, minutes: result.requests / perMinute };
    };
    const cells = [timed, () => fiveChecks(rate, perMinute), () => waitThenRead(rate, perMinute)].map((rule) => {
      const results = many(2000, rule);
      return `${['verified', 'failed', 'unproven'].map((outcome) => (100 * share(results, outcome)).toFixed(0)).join(' / ')}%, ${mean(results, 'minutes').toFixed(2)} min`;
    });
    console.log(`| ${perMinute.toLocaleString('en')} | ${percent(rate)} | ${cells.join(' | ')} |`);
  }
}
