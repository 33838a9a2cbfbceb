// Counts errors with the event search.
import { z } from 'zod';
import { getOrCreate, MINUTE_MS, SECOND_MS, sumOf } from '../../core/numbers.js';
import type { Tag } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import type { Range } from '../../core/ranges.js';
import { isOurs } from '../../core/releases.js';
import { TEST_ENVIRONMENT } from '../../kit/test-event.js';
import type { SentryApi } from './api.js';
import { andAlso, type Count, type Counter, isError, type TagSummary } from './counter.js';
import { amount, endOf, ownTags, type Search, search, searchInBatch, stamp, tagValue, term } from './events.js';

const MOST_PAGES = { bySecond: 3, byIssue: 2 };

const dataset = 'errors';
const issueId = z.union([z.string(), z.number()]).transform(String);
export const counted = { release: tagValue, environment: tagValue, level: z.string().nullable(), 'count()': amount };
export const ofIssue = { 'issue.id': issueId, issue: z.string().nullable(), ...counted };
export const lasting = { 'min(timestamp)': stamp, 'max(timestamp)': stamp };

type Counted = Pick<Tag, 'release' | 'environment'> & { level: string | null; 'count()': number };

/** The search names the release too, but only the comparison here is exact. */
const ownErrors = <Row extends Counted>(policy: Policy, rows: Row[]): Row[] =>
  rows.filter((row) => isError(row.level) && isOurs(policy, row));

export const issueOf = (row: { 'issue.id': string; issue: string | null }): Count['issue'] => ({
  id: row['issue.id'],
  shortId: row.issue ?? row['issue.id'],
});

export const timesOf = (row: { 'min(timestamp)': number; 'max(timestamp)': number }): Range => ({
  from: row['min(timestamp)'],
  until: row['max(timestamp)'] + SECOND_MS,
});

export const testEventSearch = (startedAt: number): Search<{ id: z.ZodString }> => ({
  dataset,
  fields: { id: z.string() },
  query: term('environment', TEST_ENVIRONMENT),
  from: startedAt - MINUTE_MS,
});

export class EventCounter implements Counter {
  #api: SentryApi;

  constructor(api: SentryApi) {
    this.#api = api;
  }

  async summary(_: Policy, from: number, notBefore: number): Promise<TagSummary & { began: number }> {
    const request = { dataset, fields: { ...counted, 'max(timestamp)': stamp }, from };
    const { began, rows } = await searchInBatch(this.#api, `events ${from}`, request, notBefore);
    const tags = new Map<string, TagSummary['tags'][number]>();
    for (const { release, environment, level, 'count()': count, 'max(timestamp)': at } of rows) {
      if (environment === TEST_ENVIRONMENT) continue;
      const fresh = { release, environment, lastAt: at, errors: 0, lastErrorAt: null };
      const tag = getOrCreate(tags, JSON.stringify([release, environment]), () => fresh);
      tag.lastAt = Math.max(tag.lastAt, at);
      if (!isError(level)) continue;
      tag.errors += count;
      tag.lastErrorAt = Math.max(tag.lastErrorAt ?? at, at);
    }
    return { began, tags: [...tags.values()], stored: sumOf(rows, (row) => row['count()']) };
  }

  async bySecond(policy: Policy, range: Range, filter?: string): ReturnType<Counter['byIssue']> {
    const { rows, more } = await search(this.#api, {
      ...{ dataset, query: andAlso(ownTags(policy), filter), ...range, mostPages: MOST_PAGES.bySecond },
      fields: { timestamp: stamp, ...ofIssue },
      sort: ['timestamp', 'issue.id'],
    });
    const counts = ownErrors(policy, rows).map((row) => ({
      issue: issueOf(row),
      from: row.timestamp,
      until: row.timestamp + SECOND_MS,
      count: row['count()'],
    }));
    return { counts, more };
  }

  /** Of very many issues only the largest are named, and the rest are one count. */
  async byIssue(policy: Policy, range: Range, filter?: string): ReturnType<Counter['byIssue']> {
    const request = { dataset, query: andAlso(ownTags(policy), filter), ...range };
    const { rows, more } = await search(this.#api, {
      ...request,
      fields: { ...ofIssue, ...lasting },
      sort: ['-count()', 'issue.id'],
      mostPages: MOST_PAGES.byIssue,
    });
    const counts: Count[] = ownErrors(policy, rows).map((row) => ({
      issue: issueOf(row),
      ...timesOf(row),
      count: row['count()'],
    }));
    const rest = more ? (await this.total(policy, range, filter)) - sumOf(counts, ({ count }) => count) : 0;
    if (rest > 0) counts.push({ issue: null, from: range.from, until: endOf(range.until), count: rest });
    return { counts, more: false };
  }

  async total(policy: Policy, range: Range, filter?: string): Promise<number> {
    const request = { dataset, fields: counted, query: andAlso(ownTags(policy), filter), ...range };
    return sumOf(ownErrors(policy, (await search(this.#api, request)).rows), (row) => row['count()']);
  }

  async titles(policy: Policy, from: number): Promise<Map<string, string>> {
    const { rows } = await search(this.#api, {
      ...{ dataset, query: ownTags(policy), from, sort: ['-count()'], mostPages: 1 },
      fields: { 'issue.id': issueId, title: z.string().nullable(), 'count()': amount },
    });
    return new Map(rows.map((row) => [row['issue.id'], row.title ?? '']));
  }

  async findTestEvent(ids: string[], { startedAt }: Policy, notBefore: number): Promise<string | undefined> {
    const { rows } = await searchInBatch(this.#api, `test events ${startedAt}`, testEventSearch(startedAt), notBefore);
    return ids.find((id) => rows.some((row) => row.id === id));
  }
}
