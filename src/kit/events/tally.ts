// Turns all rows of the window into a reading of errors, which repeats only what has changed since the one before.
import { getOrCreate, sumOf } from '../../core/numbers.js';
import type { ErrorBucket, Issue, ReadingOf } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { isOurs, isSuspect } from '../../core/releases.js';
import { plural } from '../../core/words.js';
import { type EventRow, tagsOf } from './rows.js';

type Errors = ReadingOf<'errors'>;

const MOST_TAGS = 50;
/** The errors of further issues are counted, without a name or an age. */
const MOST_ISSUES = 250;

/** This release's tag, then those with the newest errors that may be misfiled, then the newest others. */
function tellingTags(policy: Policy, rows: EventRow[]): Errors['tags'] {
  const weight = (tag: Errors['tags'][number]): number =>
    isOurs(policy, tag) ? Number.MAX_VALUE : isSuspect(policy, tag) ? (tag.lastErrorAt ?? 1) : 0;
  return tagsOf(rows)
    .sort((a, b) => weight(b) - weight(a) || b.lastAt - a.lastAt)
    .slice(0, MOST_TAGS);
}

export class ErrorTally {
  #buckets = new Map<string, ErrorBucket>();
  #issues = new Map<string, Issue>();
  /** The most errors that a read has shown, by the start of its window. */
  #highest = new Map<number, number>();

  /** `from` is the start of the window. A group of errors that lies across it counts whole. */
  read(policy: Policy, from: number, all: EventRow[]): Errors {
    const rows = all.filter(({ until, count }) => until > from && count > 0);
    const errors = rows.filter((row) => row.isError && isOurs(policy, row));
    const issues = this.#changedIssues(errors);
    const total = sumOf(errors, ({ count }) => count);
    const highest = Math.max(total, this.#highest.get(from) ?? 0);
    this.#highest.set(from, highest);
    return {
      kind: 'errors',
      from,
      tags: tellingTags(policy, rows),
      stored: sumOf(rows, ({ count }) => count),
      recount: this.#recount(from, errors),
      issues,
      incomplete: total < highest ? `an earlier read showed ${plural(highest - total, 'more error')}` : undefined,
    };
  }

  #changedIssues(errors: EventRow[]): Issue[] {
    const changed: Issue[] = [];
    for (const { issue } of errors) {
      if (!issue) continue;
      const known = this.#issues.get(issue.id);
      const isNews = known ? known.age === 'unknown' && issue.age !== 'unknown' : this.#issues.size < MOST_ISSUES;
      if (!isNews) continue;
      this.#issues.set(issue.id, issue);
      changed.push(issue);
    }
    return changed;
  }

  #recount(windowFrom: number, errors: EventRow[]): Errors['recount'] {
    const [before, now] = [this.#buckets, new Map<string, ErrorBucket>()];
    for (const { issue, from, until, count } of errors) {
      const place = { issue: issue && this.#issues.has(issue.id) ? issue.id : null, from: Math.max(from, windowFrom) };
      getOrCreate(now, `${place.issue} ${place.from} ${until}`, () => ({ ...place, until, count: 0 })).count += count;
    }
    this.#buckets = now;
    const changed = [...before, ...now].filter(([key]) => before.get(key)?.count !== now.get(key)?.count);
    if (changed.length === 0) return undefined;
    const from = changed.reduce((earliest, [, bucket]) => Math.min(earliest, bucket.from), Infinity);
    return { from, buckets: [...now.values()].filter((bucket) => bucket.from >= from) };
  }
}
