// The sequential tests of a release against what is normal. Like a budget's, they stay valid however often they are looked at.
import { type Prior, type Sample, shownOver, shownUnder, type Target } from '../statistics.js';
import type { Normal } from './normal.js';

/** How much worse than the baseline a rate may be. */
export type Rise = { points: number } | { times: number };

/** In place of a ratio, where there are no errors to multiply. */
export const USUAL_RISE = 0.01;
/** A baseline worse than this is an outage, however long it has lasted. */
export const WORST_NORMAL = 0.1;
const SMALLEST_RISE = 0.001;
/** The chance of a false failure is split between the rate of errors, and all the routes and statuses together. */
const SHARE_OF_DOUBT = { overall: 0.8, parts: 0.2 };
/** A failure also needs the rate to lie this many standard deviations over what is allowed. */
const OVER_BY = 0.5;
const HIGHEST_BUDGET = 0.95;

/** A part that is much worse is so by far: these are multiples of the odds. */
const FAR_OVER: Prior = [
  [3, 0.2],
  [15, 0.25],
  [100, 0.25],
  [10_000, 0.3],
];

export function allowedRate(rate: number, rise: Rise): number {
  const allowed =
    'points' in rise ? rate + rise.points : rate > 0 ? Math.max(rate * rise.times, rate + SMALLEST_RISE) : USUAL_RISE;
  return Math.min(HIGHEST_BUDGET, allowed);
}

/** What a release's rate must be shown to be under. */
export function passTarget({ low, rate, burst }: Normal, rise: Rise, confidence: number): Target {
  const base = Math.min(WORST_NORMAL, low);
  // A ratio of a rate that may be zero would be no limit that could be met.
  const budget =
    'times' in rise && rate > 0
      ? Math.max(allowedRate(Math.max(base, Number.MIN_VALUE), rise), Math.min(WORST_NORMAL, rate))
      : allowedRate(base, rise);
  return { budget, confidence, burst };
}

export const isWithin = (sample: Sample, normal: Normal, rise: Rise, confidence: number): boolean =>
  shownUnder(sample, passTarget(normal, rise, confidence));

const withDoubt = (confidence: number, share: number): number => 1 - (1 - confidence) * share;

export const isMoreFrequent = (sample: Sample, { high, burst }: Normal, confidence: number): boolean =>
  high < HIGHEST_BUDGET &&
  shownOver(sample, { budget: high, burst, confidence: withDoubt(confidence, SHARE_OF_DOUBT.overall) });

/** Shown to be worse than the baseline, and over the allowed rise. */
export function isWorse(sample: Sample, normal: Normal, rise: Rise, confidence: number): boolean {
  const allowed = allowedRate(normal.rate, rise) * sample.requests;
  const isOver = sample.bad > allowed + OVER_BY * Math.sqrt(allowed * (2 * normal.burst - 1));
  return isOver && isMoreFrequent(sample, normal, confidence);
}

/** "Much worse" is over twice the normal rate, plus `points`. Each of `parts` such tests gets its share of the doubt. */
export function isMuchWorse(
  sample: Sample,
  { high, burst }: Normal,
  points: number,
  parts: number,
  confidence: number,
): boolean {
  const budget = Math.min(2 * high, (1 + high) / 2) + points;
  const target = { budget, burst, confidence: withDoubt(confidence, SHARE_OF_DOUBT.parts / parts) };
  return budget < HIGHEST_BUDGET && sample.bad > budget * sample.requests && shownOver(sample, target, FAR_OVER);
}

/** Not yet shown to be much worse, but too bad to verify until more requests have come. */
export const isSuspicious = (sample: Sample, normal: Normal, points: number): boolean =>
  sample.bad >= 2 &&
  sample.bad > (Math.min(2 * normal.high, (1 + normal.high) / 2) + Math.max(points, 0.25)) * sample.requests;

/** How many points over twice its normal rate make a route, or a 4xx status, much worse. */
export const MUCH_WORSE = { routeErrors: 0.03, routeRefusals: 0.25, status: 0.1 };

/** A service's burst falls only in part on a route with this share of its requests. */
export const burstOnRoute = (burst: number, share: number): number => 1 + (burst - 1) * share;
