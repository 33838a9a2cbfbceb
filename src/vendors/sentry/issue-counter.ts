// Counts errors with the issue list, on a plan without event search. The list cannot be grouped by tag, so the tags
// are searched for. A search that Sentry does not understand finds nothing, so the parts must add up to the whole.
import { z } from 'zod';
import { floorTo, SECOND_MS, sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { type Range, since } from '../../core/ranges.js';
import { Gap } from '../../kit/source.js';
import { ifAvailable, type SentryApi } from './api.js';
import { andAlso, type Count, type Counter, type Counts, isError, type TagSummary } from './counter.js';
import { endOf, ownTags, term } from './events.js';
import { type ListedIssue, listIssues } from './issue-list.js';
import { projectOf, projectPath } from './project.js';

export const ERRORS = 'level:[error,fatal]';
const OTHER_RELEASE = 'another release or none';

const totalOf = (counts: Count[]): number => sumOf(counts, ({ count }) => count);
const lastOf = (counts: Count[]): number => Math.max(...counts.map(({ until }) => until - SECOND_MS));

function countOf({ id, shortId, filtered }: ListedIssue, range: Range): Count {
  if (!filtered) throw new Gap('unreadable', 'the issue list does not count the events that match a search');
  return {
    issue: { id, shortId: shortId ?? id },
    from: Math.max(range.from, floorTo(filtered.firstSeen ?? 0, SECOND_MS)),
    until: Math.min(endOf(range.until), floorTo(filtered.lastSeen ?? Infinity, SECOND_MS) + SECOND_MS),
    count: filtered.count,
  };
}

export async function countIssues(api: SentryApi, query: string, range: Range): Promise<Counts> {
  const { issues, more } = await listIssues(api, query, range);
  return { counts: issues.map((issue) => countOf(issue, range)).filter(({ count }) => count > 0), more };
}

/** Terms that leave out the releases of other apps. */
export const withoutExcused = ({ errors }: Policy): string[] =>
  [...errors.ignoreReleases, ...(errors.siblings ?? [])].map(
    (pattern) => `!release:"${pattern.replaceAll('"', '\\"')}"`,
  );

export class IssueCounter implements Counter {
  #api: SentryApi;
  #last: { issues: string; tags: TagSummary['tags'] } | undefined;

  constructor(api: SentryApi) {
    this.#api = api;
  }

  async tagsAmong(all: ListedIssue[], policy: Policy, range: Range): Promise<TagSummary['tags']> {
    const { release, tracker, errors } = policy;
    const here = term('environment', tracker.environment);
    const others = `${here} !${term('release', release)} ${ERRORS}`;
    const excused = withoutExcused(policy);
    const count = async (query: string): Promise<Count[]> => (await countIssues(this.#api, query, range)).counts;
    // The whole is read first, so that an event which arrives in between can only add to the parts.
    const whole = await countIssues(this.#api, ERRORS, range);
    const [anyLevel, own, rest, elsewhere] = await Promise.all([
      count(ownTags(policy)),
      count(`${ownTags(policy)} ${ERRORS}`),
      count(others),
      count(`!${here} ${ERRORS}`),
    ]);
    const missed = all.some(({ id, level }) => isError(level) && !whole.counts.some(({ issue }) => issue?.id === id));
    if ((missed && !whole.more) || totalOf([...own, ...rest, ...elsewhere]) < totalOf(whole.counts))
      throw new Gap('unreadable', 'the issue list shows errors that its searches by level and release do not find');
    // `*` also covers errors with no release, which a search for it would keep.
    const suspects = errors.ignoreReleases.includes('*')
      ? []
      : excused.length > 0
        ? await count(`${others} ${excused.join(' ')}`)
        : rest;
    const tag = (name: string, seen: Count[], failing: Count[]): TagSummary['tags'][number] => ({
      release: name,
      environment: tracker.environment,
      lastAt: lastOf(seen),
      errors: totalOf(failing),
      lastErrorAt: failing.length > 0 ? lastOf(failing) : null,
    });
    return [
      ...(anyLevel.length + own.length > 0 ? [tag(release, [...anyLevel, ...own], own)] : []),
      ...(suspects.length > 0 ? [tag(OTHER_RELEASE, suspects, suspects)] : []),
    ];
  }

  async summary(policy: Policy, from: number, notBefore: number): Promise<TagSummary & { began: number }> {
    const api = this.#api;
    const { began, value } = await api.setup.shared.recent(`${api.key} issues ${from}`, notBefore, () =>
      listIssues(api, '', since(from)),
    );
    const issues = JSON.stringify(value.issues.map(({ id, count }) => [id, count]));
    if (value.more || issues !== this.#last?.issues)
      this.#last = {
        issues,
        tags: value.issues.length > 0 ? await this.tagsAmong(value.issues, policy, since(from)) : [],
      };
    return { began, tags: this.#last.tags, stored: sumOf(value.issues, ({ count }) => count) };
  }

  byIssue(policy: Policy, range: Range, filter?: string): Promise<Counts> {
    return countIssues(this.#api, andAlso(`${ownTags(policy)} ${ERRORS}`, filter), range);
  }

  async findTestEvent(ids: string[]): Promise<string | undefined> {
    const path = projectPath(this.#api, (await projectOf(this.#api)).slug);
    for (const id of ids)
      if (await ifAvailable(this.#api.get(`${path}events/${id}/`, [], z.object({ eventID: z.string() })), [404]))
        return id;
    return undefined;
  }
}
