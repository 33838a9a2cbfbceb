// This release's error events, by issue, less those that the config ignores.
import { z } from 'zod';
import type { Span } from '../../core/facts/rates.js';
import { addTo, getOrCreate, sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { isOurs } from '../../core/releases.js';
import { Gap } from '../source.js';
import { Refused, type SentryApi } from './api.js';
import { amount, ownTags, searchErrors, stamp, tagValue } from './events.js';

export const level = z.string().nullable();

/** An event with no level, or one that we do not know, is an error. */
export const isError = (name: string | null): boolean => !['debug', 'info', 'log', 'warning'].includes(name ?? '');

const issueId = z.union([z.string(), z.number()]).transform(String);
const fields = {
  'issue.id': issueId,
  level,
  issue: z.string().nullable(),
  release: tagValue,
  environment: tagValue,
  'count()': amount,
  'min(timestamp)': stamp,
};

export interface IssueCount {
  id: string;
  shortId: string;
  count: number;
  firstAt: number;
}

export interface OwnErrors {
  issues: IssueCount[];
  ignoredEvents: number;
  ignoredByRule: Map<string, number>;
}

async function byIssue(api: SentryApi, policy: Policy, span: Span, filter = ''): Promise<Map<string, IssueCount>> {
  const query = `${ownTags(policy)} ${/\bOR\b/i.test(filter) ? `(${filter})` : filter}`.trim();
  const issues = new Map<string, IssueCount>();
  for (const row of await searchErrors(api, { fields, query, ...span })) {
    if (!isError(row.level) || !isOurs(policy, row)) continue;
    const id = row['issue.id'];
    const issue = getOrCreate(issues, id, () => ({ id, shortId: row.issue ?? id, count: 0, firstAt: Infinity }));
    issue.count += row['count()'];
    issue.firstAt = Math.min(issue.firstAt, row['min(timestamp)']);
  }
  return issues;
}

async function matching(api: SentryApi, policy: Policy, span: Span, filter: string): Promise<Map<string, IssueCount>> {
  try {
    return await byIssue(api, policy, span, filter);
  } catch (error) {
    if (!(error instanceof Refused) || error.status !== 400) throw error;
    const question = `Sentry refuses "${filter}" in errors.ignoreQueries. What should it be?`;
    throw new Gap('misconfigured', `the search "${filter}" was refused: ${error.message}`, {
      question,
      next: "Try it in Sentry's search, and correct it.",
    });
  }
}

export async function ownErrors(api: SentryApi, policy: Policy, span: Span): Promise<OwnErrors> {
  const { ignoreIssues, ignoreQueries } = api.setup.config.errors;
  const issues = [...(await byIssue(api, policy, span)).values()];
  const matches =
    issues.length > 0 ? await Promise.all(ignoreQueries.map((filter) => matching(api, policy, span, filter))) : [];
  const ignoredByRule = new Map([...ignoreIssues, ...ignoreQueries].map((rule) => [rule, 0]));
  const before = sumOf(issues, ({ count }) => count);
  for (const issue of issues) {
    const named = ignoreIssues.find((rule) => rule === issue.id || rule.toUpperCase() === issue.shortId.toUpperCase());
    // Two searches may match the same events, so only the larger count of an issue is sure.
    const counts = matches.map((found) => Math.min(issue.count, found.get(issue.id)?.count ?? 0));
    const ignored = named ? issue.count : Math.max(0, ...counts);
    if (ignored > 0) addTo(ignoredByRule, named ?? ignoreQueries[counts.indexOf(ignored)] ?? '', ignored);
    issue.count -= ignored;
  }
  return {
    issues: issues.filter(({ count }) => count > 0),
    ignoredEvents: before - sumOf(issues, ({ count }) => count),
    ignoredByRule,
  };
}

/** Titles by issue id, for a token that cannot read issues. */
export async function eventTitles(api: SentryApi, policy: Policy, from: number): Promise<Map<string, string>> {
  const rows = await searchErrors(api, {
    fields: { 'issue.id': issueId, title: z.string().nullable(), 'count()': amount },
    query: ownTags(policy),
    from,
  });
  return new Map(rows.map((row) => [row['issue.id'], row.title ?? '']));
}
