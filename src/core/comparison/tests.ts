// The sequential tests of a release against what is normal. Like a budget's, they stay valid however often they are looked at.
import { type Prior, type Sample, shownOver, shownUnder, type Target } from '../statistics.js';
import { boundsOf, type Normal } from './normal.js';

/** How much worse than the baseline a rate may be. */
export type Rise = { points: number } | { times: number };

/** In place of a ratio, where there are no errors to multiply. */
const USUAL_RISE = 0.01;
const SMALLEST_RISE = 0.001;
/** The chance of a false failure is split between these tests. */
const SHARE_OF_DOUBT = { overall: 0.7, routeErrors: 0.2, routeRefusals: 0.05, status: 0.05 };
/** How many points over twice its normal rate make a route, or a 4xx status, much worse. */
const MUCH_WORSE = { routeErrors: 0.03, routeRefusals: 0.25, status: 0.1 };
/** A part holds a pass up with so many bad requests, if they are this many points over twice its normal rate. */
const SUSPICIOUS = { routeErrors: 2, routeRefusals: 5, status: 20, points: 0.25 };
/** A failure also needs the rate to lie at least this many standard deviations over what is allowed. */
const OVER_BY_DEVIATIONS = 0.5;
/** One user who tries a broken request again is no broken route. */
const FEWEST_TO_FAIL_PART = 4;
const HIGHEST_BUDGET = 0.95;
/** Where an error is followed by another less often than this, that chance can stand in for the burst. */
const SHORT_BURST = 0.25;

export type Part = keyof typeof MUCH_WORSE;

/** A part that is much worse is so by far: these are multiples of the odds. */
const FAR_OVER: Prior = [
  [3, 0.08],
  [15, 0.12],
  [100, 0.05],
  [10_000, 0.75],
];

export function allowedRate(rate: number, rise: Rise): number {
  const allowed =
    'points' in rise ? rate + rise.points : rate > 0 ? Math.max(rate * rise.times, rate + SMALLEST_RISE) : USUAL_RISE;
  return Math.min(HIGHEST_BUDGET, allowed);
}

/** What a release's rate must be shown to be under. */
export function passTarget(sample: Sample, normal: Normal, rise: Rise, confidence: number): Target {
  const { low } = boundsOf(normal, sample);
  // A ratio of a rate that may be zero would be no limit that could be met.
  const budget =
    'times' in rise && normal.rate > 0
      ? Math.min(HIGHEST_BUDGET, Math.max(allowedRate(Math.max(low, Number.MIN_VALUE), rise), normal.rate))
      : allowedRate(low, rise);
  return { budget, confidence, burst: normal.burst };
}

export const isWithin = (sample: Sample, normal: Normal, rise: Rise, confidence: number): boolean =>
  shownUnder(sample, passTarget(sample, normal, rise, confidence));

const withDoubt = (confidence: number, share: number): number => 1 - (1 - confidence) * share;

export function isMoreFrequent(sample: Sample, normal: Normal, confidence: number): boolean {
  const { high } = boundsOf(normal, sample);
  const target = { budget: high, burst: normal.burst, confidence: withDoubt(confidence, SHARE_OF_DOUBT.overall) };
  return high < HIGHEST_BUDGET && shownOver(sample, target);
}

/** Shown to be worse than the baseline, and over the allowed rise. */
export function isWorse(sample: Sample, normal: Normal, rise: Rise, confidence: number): boolean {
  const allowedShare = allowedRate(normal.rate, rise);
  const allowed = allowedShare * sample.requests;
  // The further the limit lies from the baseline, the sooner "worse" is shown, and the less that says about the limit.
  const deviations = OVER_BY_DEVIATIONS * Math.min(4, Math.max(1, allowedShare / normal.rate - 1));
  const isOver = sample.bad > allowed + deviations * Math.sqrt(allowed * (2 * normal.burst - 1));
  return isOver && isMoreFrequent(sample, normal, confidence);
}

const twice = (rate: number): number => Math.min(2 * rate, (1 + rate) / 2);

/** Each of `parts` tests of one kind gets its share of the doubt. */
export function isMuchWorse(sample: Sample, normal: Normal, part: Part, parts: number, confidence: number): boolean {
  const budget = twice(boundsOf(normal, sample).high) + MUCH_WORSE[part];
  if (budget >= HIGHEST_BUDGET || sample.bad <= budget * sample.requests || sample.bad < FEWEST_TO_FAIL_PART)
    return false;
  const goesOn = 1 - 1 / normal.burst;
  const rate = goesOn < SHORT_BURST ? { budget: Math.max(budget, goesOn) } : { budget, burst: normal.burst };
  return shownOver(sample, { ...rate, confidence: withDoubt(confidence, SHARE_OF_DOUBT[part] / parts) }, FAR_OVER);
}

/**
 * Not yet shown to be much worse, but too bad to verify until more requests have come. It goes by the rate as it was seen,
 * since the wide margin of a route with a few requests would excuse anything.
 */
export const isSuspicious = (sample: Sample, normal: Normal, part: Part): boolean =>
  sample.bad >= SUSPICIOUS[part] && sample.bad > (twice(normal.rate) + SUSPICIOUS.points) * sample.requests;

/** A service's burst falls only in part on a route with this share of its requests. */
export const burstOnRoute = (burst: number, share: number): number => 1 + (burst - 1) * share;
