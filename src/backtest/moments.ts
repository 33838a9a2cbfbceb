// The moments at which a backtest lets a release go live.
import { ceilTo, HOUR_MS, MINUTE_MS } from '../core/numbers.js';
import { lookbackOf, type Policy } from '../core/policy.js';
import type { Range } from '../core/ranges.js';
import { duration, iso, number } from '../core/words.js';
import { UsageError } from '../kit/usage-error.js';

export const MOST_MOMENTS = 5000;
export const LONGEST_RANGE_DAYS = 400;

const USUAL_SINCE_MS = 24 * HOUR_MS;
/** Without `--every`, the first of these that gives a few moments. */
const USUAL_EVERY_MS = [30, 10, 5, 1].map((minutes) => minutes * MINUTE_MS);
const FEW_MOMENTS = 3;
/** The first moment has at least this share of the lookback behind it, or of all that a short source has. */
const SHARE_FOR_PAST = 0.25;

/** The past cannot be read, or does not hold what was asked for. */
export class NoPast extends Error {
  /** What to do about it, if the message does not say. */
  readonly next: string | undefined;

  constructor(message: string, next?: string) {
    super(message);
    this.next = next;
  }
}

export interface Wanted {
  at?: number[];
  /** A time, or how long before the end of the source. */
  since?: { at: number } | { beforeEndMs: number };
  everyMs?: number;
}

/** To the second. */
export const stamp = (at: number): string => iso(at).replace(/\.\d+/, '');

function checkLimits(count: number, rangeMs: number): void {
  if (count > MOST_MOMENTS)
    throw new UsageError(
      `a backtest takes at most ${number(MOST_MOMENTS)} moments, not ${number(count)}. Raise --every, or shorten --since`,
    );
  if (rangeMs > LONGEST_RANGE_DAYS * 24 * HOUR_MS)
    throw new UsageError(`the moments may lie at most ${LONGEST_RANGE_DAYS} days apart, not ${duration(rangeMs)}`);
}

const coverage = (name: string, { from, until }: Range): string =>
  Number.isFinite(from) ? `${name}, which goes from ${stamp(from)} to ${stamp(until)}` : `the past of ${name}`;

export const liesWithin = (at: number, { from, until }: Range): boolean => at >= from && at < until;

/** In order. `extent` is the time that the source called `name` has. */
export function momentsOf({ at, since, everyMs }: Wanted, extent: Range, policy: Policy, name: string): number[] {
  const covers = coverage(name, extent);
  if (at) {
    const moments = [...new Set(at)].sort((a, b) => a - b);
    const outside = moments.find((moment) => !liesWithin(moment, extent));
    if (outside !== undefined) throw new NoPast(`the moment ${stamp(outside)} is outside ${covers}`);
    checkLimits(moments.length, Math.max(...moments) - Math.min(...moments));
    return moments;
  }
  const lengthMs = extent.until - extent.from;
  const isDated = since !== undefined && 'at' in since;
  const start = isDated ? since.at : extent.until - (since?.beforeEndMs ?? USUAL_SINCE_MS);
  if (isDated && start >= extent.until) throw new NoPast(`--since ${stamp(start)} is after the end of ${covers}`);
  const earliest = Math.max(start, extent.from + SHARE_FOR_PAST * Math.min(lookbackOf(policy), lengthMs));
  // Each run has its whole timeout, unless that would leave few moments or none.
  const latest = extent.until - Math.max(policy.stableForMs, Math.min(policy.timeoutMs, (extent.until - earliest) / 2));
  const origin = isDated ? start : 0;
  const firstOf = (ms: number): number => origin + ceilTo(earliest - origin, ms);
  const countOf = (ms: number): number => Math.floor((latest - firstOf(ms)) / ms) + 1;
  const stepMs = everyMs ?? USUAL_EVERY_MS.find((ms) => countOf(ms) >= FEW_MOMENTS) ?? MINUTE_MS;
  const count = countOf(stepMs);
  if (count < 1)
    throw new NoPast(
      `no moment fits into ${covers}. Each needs some past before it, and stableFor (${duration(policy.stableForMs)}) after it. Try a longer --since, a shorter --every, or --at`,
    );
  checkLimits(count, (count - 1) * stepMs);
  return Array.from({ length: count }, (_, index) => firstOf(stepMs) + index * stepMs);
}
