// The baseline that rows of events give: the errors of the releases before, by the minute.
import { addTo, floorTo, MINUTE_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { addRange, overlaps, type Range } from '../../core/ranges.js';
import { isAlongside, isOurs, isSuspect } from '../../core/releases.js';
import type { PastReport } from '../baseline.js';
import type { EventRow } from './rows.js';

const MOST_RELEASES = 10;

/** Not those of this release, of another environment, or of the other apps that the config names. */
export const isOfReleaseBefore = (policy: Policy, row: EventRow): boolean =>
  row.release !== policy.release &&
  row.environment === policy.tracker.environment &&
  (isSuspect(policy, row) || isAlongside(policy, row.release));

/** Errors that do not count against this release must not raise its allowance either. */
export const isIgnoredIssue = ({ errors }: Policy, { issue }: EventRow): boolean =>
  errors.ignoreIssues.some((rule) => rule.toUpperCase() === issue?.id.toUpperCase() || rule === issue?.alias);

/** It has no requests: the core takes those from the traffic source's past. */
export function pastFrom(policy: Policy, range: Range, all: EventRow[]): PastReport {
  const rows = all.filter((row) => overlaps(row, range) && row.count > 0);
  const earlier = rows.filter((row) => isOfReleaseBefore(policy, row));
  const byMinute = new Map<number, number>();
  for (const row of earlier)
    if (row.isError && !isIgnoredIssue(policy, row)) addTo(byMinute, floorTo(row.from, MINUTE_MS), row.count);
  const inRange = ({ from, until }: Range): Range => ({
    from: Math.max(from, range.from),
    until: Math.min(until, range.until),
  });
  return {
    kind: 'baseline',
    origin: 'tracker',
    series: [...byMinute]
      .sort(([a], [b]) => a - b)
      .map(([from, errors]) => ({ ...inRange({ from, until: from + MINUTE_MS }), requests: 0, errors })),
    slices: [],
    releases: [...new Set(earlier.flatMap(({ release }) => release ?? []))].slice(0, MOST_RELEASES),
    // An earlier attempt at this release shows by its errors. The requests around them were its own too.
    attempts: rows
      .filter((row) => row.isError && isOurs(policy, row))
      .map(({ from, until }) => inRange({ from: from - MINUTE_MS, until: until + MINUTE_MS }))
      .reduce(addRange, []),
  };
}
