// One shared query shows the tags on all events of the project. Only a release that has errors is asked about further.
import { eventsFrom } from '../../core/facts/errors.js';
import { HOUR_MS } from '../../core/numbers.js';
import { isOurs, isSuspect } from '../../core/releases.js';
import type { Poll, Report, Source } from '../../kit/source.js';
import type { SentryApi } from './api.js';
import type { Counter, TagSummary } from './counter.js';
import { type Counters, NO_SEARCH_NOTE } from './counters.js';
import { amount, mostTelling, ownTags, searchParams, sharedStart, tagValue } from './events.js';
import { IssueBook } from './issues.js';
import { OwnErrors } from './own-errors.js';

export function errorsSource(api: SentryApi, counters: Counters, startedAt: number): Source {
  const { config } = api.setup;
  const { url, org, project, environment } = api.config;
  const [book, own] = [new IssueBook(api), new OwnErrors()];

  async function read(counter: Counter, { policy, view, notBefore }: Poll): Promise<Report> {
    // Also from before a recent --since, so that the report can mention those errors.
    const start = Math.min(sharedStart(policy), sharedStart({ ...policy, since: null }));
    const { began, tags, stored } = await counter.summary(policy, start, notBefore);
    const ours = tags.find((tag) => isOurs(policy, tag));
    const from = eventsFrom(view.windowStart ?? policy.startedAt);
    const marks = [from, ...[policy.startedAt, view.live ?? from].map(eventsFrom)];
    const expected = ours ?? { errors: 0, lastErrorAt: null };
    const recount = await own.recount({ counter, policy, start, marks, expected });
    const issues = await book.describe(policy, counter, start, [...own.counts, ...(recount?.counts ?? [])]);
    recount?.keep();
    // Suspects by their last error, so that no number of other tags can push the one that matters out.
    const weight = (tag: TagSummary['tags'][number]): number =>
      tag === ours ? Number.MAX_VALUE : isSuspect(policy, tag) ? (tag.lastErrorAt ?? 1) : 0;
    const notes = [...(counters.hasSearch ? [] : [NO_SEARCH_NOTE]), ...(book.note ? [book.note] : [])];
    return {
      kind: 'errors',
      began,
      from,
      tags: mostTelling(tags, weight),
      stored,
      recount: recount && {
        from: recount.from,
        buckets: recount.counts.map(({ issue, ...bucket }) => ({ issue: issue?.shortId ?? null, ...bucket })),
      },
      issues,
      incomplete: recount?.incomplete,
      question: book.question,
      ...(notes.length > 0 && { notes }),
    };
  }

  const shown = {
    dataset: 'errors',
    fields: { release: tagValue, environment: tagValue, title: tagValue, 'count()': amount },
    query: `project:${project}`,
    from: startedAt - HOUR_MS,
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
    read: (poll) => counters.use((counter) => read(counter, poll)),
  };
}
