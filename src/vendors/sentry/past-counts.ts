// What the two ways to count past events share: the slices of time, and the errors that the config ignores.
import { addTo, ceilTo, floorTo, MINUTE_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import type { Range } from '../../core/ranges.js';
import type { SentryApi } from './api.js';
import type { Count } from './counter.js';
import { withFilter } from './own-errors.js';
import { slugsInUse } from './project.js';

/** A fleet shares its slices out among its projects. */
const SLICES = { most: 20, fewest: 4, inAFleet: 200 };

/** Null stands for the events that have no release. */
type ReleaseTag = string | null;

export interface PastCount extends Count {
  release: ReleaseTag;
  isError: boolean;
  ignored?: boolean;
}

export interface PastCounts {
  counts: PastCount[];
  /** The smallest counts are missing. */
  more: boolean;
}

export interface PastQuestion {
  policy: Policy;
  range: Range;
  /** The end of the last bucket of sessions. Events up to then can explain its bad sessions, and never count. */
  sessionsUntil: number;
  /** The releases that have sessions. */
  ofSessions: ReleaseTag[];
}

export interface PastEvents extends PastCounts {
  /** Those that `counts`, which are all errors, belong to. */
  releases: ReleaseTag[];
  /** When this release had events. */
  attempts: Range[];
}

export const ignoresAny = ({ errors }: Policy): boolean => errors.ignoreIssues.length + errors.ignoreQueries.length > 0;

/** Each slice takes one query, and one more for each search of `errors.ignoreQueries`. */
export function mostSlices(api: SentryApi, { errors }: Policy): number {
  const queries = Math.min(SLICES.most, SLICES.inAFleet / Math.max(1, slugsInUse(api).size));
  return Math.max(SLICES.fewest, Math.floor(queries / (1 + errors.ignoreQueries.length)));
}

/** At most `most` slices, which meet at whole minutes. */
export function slicesOf({ from, until }: Range, most: number): Range[] {
  const start = floorTo(from, MINUTE_MS);
  const lengthMs = ceilTo((until - start) / most, MINUTE_MS);
  return Array.from({ length: from < until ? Math.ceil((until - start) / lengthMs) : 0 }, (_, index) => ({
    from: Math.max(from, start + index * lengthMs),
    until: Math.min(until, start + (index + 1) * lengthMs),
  }));
}

/** The time after the range that only the ignored errors are needed of. */
export const overhangOf = ({ policy, range, sessionsUntil }: PastQuestion): Range[] =>
  ignoresAny(policy) && sessionsUntil > range.until ? [{ from: range.until, until: sessionsUntil }] : [];

export const joined = (parts: PastCounts[]): PastCounts => ({
  counts: parts.flatMap(({ counts }) => counts),
  more: parts.some(({ more }) => more),
});

/** As for this release, of two searches that may match the same events only the larger count is taken. */
export async function markIgnored(
  { errors }: Policy,
  all: PastCounts,
  read: (filter: string) => Promise<PastCounts>,
  timeOf: (count: PastCount) => number = () => 0,
): Promise<PastCounts> {
  if (all.counts.length === 0) return all;
  const keyOf = (one: PastCount): string => `${one.issue?.id} ${one.isError} ${timeOf(one)} ${one.release}`;
  const answers = await Promise.all(errors.ignoreQueries.map((filter) => withFilter(filter, read(filter))));
  const matches = answers.map(({ counts }) => {
    const totals = new Map<string, number>();
    for (const one of counts) addTo(totals, keyOf(one), one.count);
    return totals;
  });
  const counts = all.counts.flatMap((one) => {
    const isNamed = errors.ignoreIssues.some(
      (rule) => rule.toUpperCase() === one.issue?.shortId.toUpperCase() || rule === one.issue?.id,
    );
    const matched = Math.max(0, ...matches.map((totals) => totals.get(keyOf(one)) ?? 0));
    const count = isNamed ? one.count : Math.min(one.count, matched);
    // An issue has a row for each level, and a match is used up by the first.
    for (const totals of matches) addTo(totals, keyOf(one), -count);
    const parts = [
      { ...one, count, ignored: true },
      { ...one, count: one.count - count },
    ];
    return parts.filter((part) => part.count > 0);
  });
  return { counts, more: all.more || answers.some(({ more }) => more) };
}
