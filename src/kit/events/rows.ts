// For trackers that cannot add up for us, and hand over their events one by one or in small groups.
import { ceilTo, floorTo, getOrCreate, SECOND_MS } from '../../core/numbers.js';
import type { Issue, ReadingOf } from '../../core/observations.js';
import type { Range } from '../../core/ranges.js';

/** Events that are alike, and stamped from `from` up to `until`. */
export interface EventRow extends Range {
  release: string | null;
  environment: string | null;
  isError: boolean;
  count: number;
  issue?: Issue;
}

type TagCount = ReadingOf<'errors'>['tags'][number];

/** The whole seconds that hold `lengthMs` from `at` on. An instant is in one second. */
export const secondsAround = (at: number, lengthMs = 0): Range => ({
  from: floorTo(at, SECOND_MS),
  until: ceilTo(at + Math.max(1, lengthMs), SECOND_MS),
});

/** A group's start is its time as a sign of a release, and its end as an error's, so that neither favours a pass. */
export function tagsOf(rows: EventRow[]): TagCount[] {
  const tags = new Map<string, TagCount>();
  for (const { release, environment, from, until, isError, count } of rows) {
    const empty = (): TagCount => ({ release, environment, lastAt: from, errors: 0, lastErrorAt: null });
    const tag = getOrCreate(tags, JSON.stringify([release, environment]), empty);
    tag.lastAt = Math.max(tag.lastAt, from);
    if (!isError) continue;
    tag.errors += count;
    tag.lastErrorAt = Math.max(tag.lastErrorAt ?? 0, until - SECOND_MS);
  }
  return [...tags.values()];
}
