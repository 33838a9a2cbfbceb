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
  /** The rate that a healthy release is expected to have, if a baseline shows it. It only makes a pass come sooner. */
  likely?: number;
  /**
   * Set where the run has a known end. Most of the doubt is then kept for a `last` look just before it, since one
   * look needs far fewer requests than looking all the time. That is what lets a quiet service with a few errors pass.
   */
  look?: 'early' | 'last';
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

/** The same around an expected share of the budget. A run without any error needs no weight here: it passes by itself. */
const underNear = (share: number): Prior => [
  [Math.min(0.9, Math.max(0.12, share)), 0.4],
  [Math.min(0.6, Math.max(0.25, share / 2)), 0.3],
  ...[0.03, 0.4, 0.6, 0.8].map((point) => [point, 0.07] as const),
  [0.95, 0.02],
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

const DOUBT_FOR_LAST_LOOK = 0.7;

/** The chance of no more bad requests than these, at this rate. */
function chanceOfNoMore({ requests, bad }: Sample, rate: number): number {
  let logTerm = requests * Math.log1p(-rate);
  let total = Math.exp(logTerm);
  for (let count = 1; count <= bad; count += 1) {
    logTerm += Math.log(((requests - count + 1) / count) * (rate / (1 - rate)));
    total += Math.exp(logTerm);
  }
  return total;
}

export function shownUnder(sample: Sample, { budget, confidence, burst = 1, likely, look }: Target): boolean {
  const doubt = 1 - confidence;
  if (look === 'last' && sample.bad < budget * sample.requests) {
    // Bursts make a sample worth that much less.
    const dispersion = 2 * burst - 1;
    const worth = { requests: sample.requests / dispersion, bad: Math.ceil(sample.bad / dispersion) };
    if (chanceOfNoMore(worth, budget) <= DOUBT_FOR_LAST_LOOK * doubt) return true;
  }
  const evidence = sumOf(
    likely === undefined ? UNDER : underNear(likely / budget),
    ([share, weight]) => weight * likelihoodRatio(sample, budget, oddsOf(share * budget) / oddsOf(budget), burst),
  );
  return evidence * doubt * (look ? 1 - DOUBT_FOR_LAST_LOOK : 1) >= 1;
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
  const early: Target = { ...target, look: target.look && 'early' };
  const holds = (requests: number): boolean => shownUnder({ requests, bad: requests * rate }, early);
  if (!holds(MOST_REQUESTS)) return null;
  return holds(sample.requests) ? 0 : Math.ceil(turningPoint(holds, sample.requests, MOST_REQUESTS) - sample.requests);
}

/** The exact one-sided (Clopper-Pearson) upper bound on the rate. */
export const upperBound = (sample: Sample, confidence: number): number =>
  sample.bad >= sample.requests
    ? 1
    : turningPoint((rate) => chanceOfNoMore(sample, rate) <= 1 - confidence, sample.bad / sample.requests, 1);
