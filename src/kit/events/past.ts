// The baseline that rows of events give: the errors of the releases before, by the minute.
import { addTo, floorTo, MINUTE_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { addRange, overlaps, type Range } from '../../core/ranges.js';
import { isReleaseBefore, isThisRelease, releasesBefore } from '../../core/releases.js';
import type { PastReport } from '../baseline.js';
import type { EventRow } from './rows.js';

const MOST_RELEASES = 10;

const isHere = ({ tracker }: Policy, { environment }: EventRow): boolean => environment === tracker.environment;

export const isOfReleaseBefore = (policy: Policy, row: EventRow): boolean =>
  isHere(policy, row) && isReleaseBefore(policy, row.release);

/** Errors that do not count against this release must not raise its allowance either. */
export const isIgnoredIssue = ({ errors }: Policy, { issue }: EventRow): boolean =>
  errors.ignoreIssues.some((rule) => rule.toUpperCase() === issue?.id.toUpperCase() || rule === issue?.alias);

/** It has no requests: the core takes those from the traffic source's past. */
export function pastFrom(policy: Policy, range: Range, all: EventRow[]): PastReport {
  const rows = all.filter((row) => overlaps(row, range) && row.count > 0 && isHere(policy, row));
  const releases = new Set(
    releasesBefore(
      policy,
      rows.map(({ release }) => release),
    ),
  );
  const earlier = rows.filter(({ release }) => releases.has(release));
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
    releases: [...releases].filter((release) => release !== null).slice(0, MOST_RELEASES),
    // An earlier attempt at this release shows by its errors. The requests around them were its own too.
    attempts: rows
      .filter((row) => row.isError && isThisRelease(policy, row.release))
      .map(({ from, until }) => inRange({ from: from - MINUTE_MS, until: until + MINUTE_MS }))
      .reduce(addRange, []),
  };
}
