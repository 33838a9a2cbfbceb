// One shared query shows the tags on all events of the project. Only a release that has errors is asked about further.
import type { Span, Spans } from '../../core/facts/rates.js';
import { eventsFrom } from '../../core/facts/tracker.js';
import { getOrCreate, HOUR_MS, sumOf } from '../../core/numbers.js';
import type { Issue, ReadingOf } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { describeTag, isOurs, isSuspect } from '../../core/releases.js';
import { Gap, type Source } from '../source.js';
import type { SentryApi } from './api.js';
import { amount, mostTelling, ownTags, searchErrors, searchParams, sharedStart, stamp, tagValue } from './events.js';
import { IssueBook } from './issues.js';
import { eventTitles, isError, level, type OwnErrors, ownErrors } from './own-errors.js';
import { CANARY_TAG } from './send.js';

type Errors = ReadingOf<'errors'>;
type Details = Pick<Errors, 'counts' | 'issues' | 'ignored' | 'ignoredEvents'>;

const MOST_ISSUES = 10;
const AGES = ['new', 'regressed', 'unknown', 'known'] as const;
const summaryFields = { release: tagValue, environment: tagValue, level, 'count()': amount, 'max(timestamp)': stamp };

export async function readEventTags(api: SentryApi, from: number): Promise<Pick<Errors, 'tags' | 'stored'>> {
  const rows = await searchErrors(api, { fields: summaryFields, from });
  const tags = new Map<string, Errors['tags'][number]>();
  for (const { release, environment, level, 'count()': count, 'max(timestamp)': at } of rows) {
    const tag = getOrCreate(tags, JSON.stringify([release, environment]), () => ({
      release,
      environment,
      lastAt: at,
      errors: 0,
      lastErrorAt: null,
    }));
    tag.lastAt = Math.max(tag.lastAt, at);
    if (!isError(level)) continue;
    tag.errors += count;
    tag.lastErrorAt = Math.max(tag.lastErrorAt ?? at, at);
  }
  return {
    tags: [...tags.values()].filter(({ environment }) => environment !== CANARY_TAG),
    stored: sumOf(rows, (row) => row['count()']),
  };
}

const totalOf = ({ counts }: Details): number => sumOf(AGES, (age) => counts[age]);

export function errorsSource(api: SentryApi, startedAt: number): Source {
  const { shared, config } = api.setup;
  const { url, org, project, environment } = api.config;
  const book = new IssueBook(api);
  let ownAtFirstRead: number | undefined;
  let cached: { key: string; details: Details } | undefined;

  async function describe(policy: Policy, from: number, own: OwnErrors): Promise<Details> {
    await book.lookUp(policy, from, new Map(own.issues.map(({ id, firstAt }) => [id, firstAt])));
    const titles = own.issues.some(({ id }) => !book.get(id)) ? await eventTitles(api, policy, from) : undefined;
    const issues = own.issues.map(
      ({ id, shortId, count }): Issue => ({
        id: shortId,
        count,
        ...(book.get(id) ?? {
          title: titles?.get(id) ?? '',
          link: `${url}/organizations/${org}/issues/${id}/`,
          age: 'unknown',
        }),
      }),
    );
    const counts = { new: 0, regressed: 0, known: 0, unknown: 0 };
    for (const { age, count } of issues) counts[age] += count;
    issues.sort((a, b) => AGES.indexOf(a.age) - AGES.indexOf(b.age) || b.count - a.count);
    const ignored = [...own.ignoredByRule].map(([rule, count]) => ({ rule, count }));
    return { counts, issues: issues.slice(0, MOST_ISSUES), ignored, ignoredEvents: own.ignoredEvents };
  }

  async function detailsOf(policy: Policy, from: number, ours: Errors['tags'][number] | undefined): Promise<Details> {
    const key = `${from} ${ours?.errors} ${ours?.lastErrorAt}`;
    if (cached?.key === key && cached.details.counts.unknown === 0) return cached.details;
    const inWindow = (ours?.lastErrorAt ?? -Infinity) >= from;
    const rules = [...config.errors.ignoreIssues, ...config.errors.ignoreQueries];
    const none = { issues: [], ignoredEvents: 0, ignoredByRule: new Map(rules.map((rule) => [rule, 0])) };
    const details = await describe(policy, from, inWindow ? await ownErrors(api, policy, { from, until: null }) : none);
    if (inWindow && totalOf(details) + details.ignoredEvents === 0) {
      throw new Gap('unreadable', `one query shows errors of ${ours && describeTag(ours)}, and the next does not`);
    }
    cached = { key, details };
    return details;
  }

  async function countSpans(
    policy: Policy,
    spans: Spans,
    from: number,
    total: number,
    lastErrorAt: number,
  ): Promise<Errors['spans']> {
    const count = async (span: Span): Promise<number> => {
      if (total === 0 || span.from > lastErrorAt) return 0;
      if (span.from <= from && (span.until ?? Infinity) > lastErrorAt) return total;
      if (span.until !== null && span.until <= from) return 0;
      return sumOf(
        (await ownErrors(api, policy, { ...span, from: Math.max(from, span.from) })).issues,
        (issue) => issue.count,
      );
    };
    return Object.fromEntries(
      await Promise.all(
        Object.entries(spans).map(async ([name, span]) => [name, { ...span, count: await count(span) }]),
      ),
    );
  }

  const shown = {
    dataset: 'errors',
    fields: { release: tagValue, environment: tagValue, title: level, 'count()': amount },
    query: `project:${project}`,
    from: startedAt - HOUR_MS,
    until: startedAt + config.timeout + HOUR_MS,
  };
  const issuesPage = new URLSearchParams({
    environment,
    query: `project:${project} ${ownTags({ release: config.release, tracker: { environment } })}`,
  });
  return {
    id: 'sentry:errors',
    role: 'errors',
    name: `Sentry events of ${org}/${project}`,
    reproduce: api.reproduce(api.orgPath('events'), searchParams(shown)),
    link: `${url}/organizations/${org}/issues/?${issuesPage}`,
    async read({ policy, view, notBefore }) {
      const start = sharedStart(policy);
      const { began, value: all } = await shared.recent(`${api.key} events ${start}`, notBefore, () =>
        readEventTags(api, start),
      );
      const ours = all.tags.find((tag) => isOurs(policy, tag));
      const from = eventsFrom(view.windowStart ?? policy.startedAt);
      const details = await detailsOf(policy, from, ours);
      ownAtFirstRead ??= ours?.errors ?? 0;
      const arrived = (ours?.errors ?? 0) - ownAtFirstRead;
      // Suspects by their last error, so that no number of other tags can push the one that matters out.
      const weight = (tag: Errors['tags'][number]): number =>
        tag === ours ? Number.MAX_VALUE : isSuspect(policy, tag) ? (tag.lastErrorAt ?? 1) : 0;
      return {
        kind: 'errors',
        began,
        from,
        tags: mostTelling(all.tags, weight),
        stored: all.stored,
        ...details,
        backdated: Math.max(0, arrived - totalOf(details) - details.ignoredEvents),
        spans: view.spans
          ? await countSpans(policy, view.spans, from, totalOf(details), ours?.lastErrorAt ?? 0)
          : undefined,
        question: book.question,
      };
    },
  };
}
