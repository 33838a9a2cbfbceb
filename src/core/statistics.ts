// A sequential test of "the rate of bad requests is under the budget" that stays valid however often it is looked at.
//
// Each side is a mixture of likelihood ratios against the rate `budget`. Such a mixture is a non-negative
// supermartingale while that side's claim is false, so by Ville's inequality it ever reaches 1 / (1 - confidence)
// with probability at most 1 - confidence. Any prior keeps that guarantee; these are tuned for speed by `npm run bench`.
//
// Errors that come in bursts are taken as a two-state Markov chain. Each term of the mixture is then
// odds^errors / growth^requests, where `growth` is the largest eigenvalue of the chain's transition matrix with its
// errors weighted by `odds`. With bursts of length 1, that is the plain likelihood ratio.

import { sumOf } from './numbers.js';

export interface Sample {
  requests: number;
  bad: number;
}

export interface Target {
  budget: number;
  confidence: number;
  /** The mean length of a run of errors. The default is 1: they are independent. */
  burst?: number;
}

export type Prior = readonly (readonly [point: number, weight: number])[];

/** Rates under the budget, as shares of it. Most healthy releases have no errors, so zero weighs most. */
const UNDER: Prior = [
  [0, 0.4],
  ...[0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8].map((share) => [share, 0.06] as const),
  [0.9, 0.03],
  [0.95, 0.02],
  [0.98, 0.01],
];

/** Rates over the budget, as multiples of its odds. */
const OVER: Prior = [
  [1.05, 0.01],
  [1.2, 0.03],
  [1.5, 0.06],
  [2, 0.1],
  [3, 0.16],
  [5, 0.26],
  [8, 0.2],
  [15, 0.12],
  [50, 0.06],
];

/** The weight of an error under which bursts of this length come at `times` the odds. Any weight would be valid. */
function errorWeight(times: number, burst: number): number {
  if (burst <= 1 || times === 0) return times;
  const goesOn = 1 - 1 / burst;
  const middle = 2 * times * goesOn + 1 / burst ** 2;
  return (middle - Math.sqrt(middle ** 2 - 4 * (times * goesOn) ** 2)) / (2 * times * goesOn ** 2);
}

/** How much better a rate with `times` the odds explains the sample than `rate` does. */
function likelihoodRatio({ requests, bad }: Sample, rate: number, times: number, burst: number): number {
  const weight = errorWeight(times, burst);
  const [starts, ends] = [rate / burst, (1 - rate) / burst];
  const trace = 1 - starts + (1 - ends) * weight;
  const growth = (trace + Math.sqrt(Math.max(0, trace ** 2 - 4 * weight * (1 - starts - ends)))) / 2;
  // The sample may begin in the middle of a burst.
  const headStart = weight > 1 ? 1 - rate + (rate * (growth - 1 + starts)) / (starts * weight) : 1;
  const errors = Math.min(bad, requests);
  return Math.exp((errors === 0 ? 0 : errors * Math.log(weight)) - requests * Math.log(growth)) / headStart;
}

const oddsOf = (rate: number): number => rate / (1 - rate);

export function shownUnder(sample: Sample, { budget, confidence, burst = 1 }: Target): boolean {
  const evidence = sumOf(
    UNDER,
    ([share, weight]) => weight * likelihoodRatio(sample, budget, oddsOf(share * budget) / oddsOf(budget), burst),
  );
  return evidence * (1 - confidence) >= 1;
}

export function shownOver(sample: Sample, { budget, confidence, burst = 1 }: Target, prior = OVER): boolean {
  const evidence = sumOf(prior, ([times, weight]) => weight * likelihoodRatio(sample, budget, times, burst));
  return evidence * (1 - confidence) >= 1;
}

/** Bisects for the point at which `holds` turns true. */
function turningPoint(holds: (point: number) => boolean, low: number, high: number): number {
  for (let step = 0; step < 50; step += 1) {
    const middle = (low + high) / 2;
    if (holds(middle)) high = middle;
    else low = middle;
  }
  return high;
}

const MOST_REQUESTS = 1e9;

/** How many more requests it takes to show a rate to be under its budget, if it stays as it is. Null if none would. */
export function outlook(sample: Sample, target: Target): number | null {
  const rate = sample.requests > 0 ? Math.min(1, sample.bad / sample.requests) : 0;
  const holds = (requests: number): boolean => shownUnder({ requests, bad: requests * rate }, target);
  if (!holds(MOST_REQUESTS)) return null;
  return holds(sample.requests) ? 0 : Math.ceil(turningPoint(holds, sample.requests, MOST_REQUESTS) - sample.requests);
}

/** The exact one-sided (Clopper-Pearson) upper bound on the rate. */
export function upperBound({ requests, bad }: Sample, confidence: number): number {
  if (bad >= requests) return 1;
  const chanceOfNoMore = (rate: number): number => {
    let logTerm = requests * Math.log1p(-rate);
    let total = Math.exp(logTerm);
    for (let count = 1; count <= bad; count += 1) {
      logTerm += Math.log(((requests - count + 1) / count) * (rate / (1 - rate)));
      total += Math.exp(logTerm);
    }
    return total;
  };
  return turningPoint((rate) => chanceOfNoMore(rate) <= 1 - confidence, bad / requests, 1);
}
