// The two ways to count a project's error events: the event search, and on plans without it, the issue list.
import type { ErrorBucket, Issue, ReadingOf } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import type { Range } from '../../core/ranges.js';

export type TagSummary = Pick<ReadingOf<'errors'>, 'tags' | 'stored'>;

/** Events of one issue, or of issues that were not read. */
export interface Count extends Omit<ErrorBucket, 'issue' | 'ignoredBy'> {
  issue: { id: string; shortId: string } | null;
}

export interface Counts {
  counts: Count[];
  /** There are more events than these. */
  more: boolean;
}

/** A `filter` is a search of the user's. */
export interface Counter {
  /** The tags on all of the project's events. */
  summary(policy: Policy, from: number, notBefore: number): Promise<TagSummary & { began: number }>;
  /** This release's errors, by issue and second. The issue list cannot do that. */
  bySecond?(policy: Policy, range: Range, filter?: string): Promise<Counts>;
  /** This release's errors, by issue. */
  byIssue(policy: Policy, range: Range, filter?: string): Promise<Counts>;
  /** Titles by issue id, for a token that cannot read issues. */
  titles?(policy: Policy, from: number): Promise<Map<string, Issue['title']>>;
  /** The first of these test events that can be read. */
  findTestEvent(ids: string[], policy: Policy, notBefore: number): Promise<string | undefined>;
}

/** An event with no level, or one that we do not know, is an error. */
export const isError = (level: string | null | undefined): boolean =>
  !['debug', 'info', 'log', 'warning'].includes(level ?? '');

export const andAlso = (query: string, filter = ''): string =>
  `${query} ${/\bOR\b/i.test(filter) ? `(${filter})` : filter}`.trim();
