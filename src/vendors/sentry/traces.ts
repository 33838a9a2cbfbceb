// Spans and logs: a place to see the release's tag, and the only one to see a 5xx when no traffic source is set.
import { eventsFrom } from '../../core/facts/errors.js';
import { ceilTo, HOUR_MS, SECOND_MS } from '../../core/numbers.js';
import type { ReadingOf } from '../../core/observations.js';
import { sourcesOf } from '../../core/policy.js';
import { isOurs } from '../../core/releases.js';
import { Gap, type Poll, type Source } from '../../kit/source.js';
import { Refused, type SentryApi } from './api.js';
import { amount, mostTelling, searchParams, sharedStart, tagValue } from './events.js';
import { countRealSpans, REQUESTS, readStatuses, STATUS } from './span-statuses.js';
import { readTraceTags } from './trace-tags.js';

type Traces = ReadingOf<'traces'>;

const UNSEEN = 'so a 500 that the app does not capture stays unseen';

async function tagsOf(api: SentryApi, { policy, view, notBefore }: Poll, notes: string[]): Promise<Traces['tags']> {
  const starts = { start: sharedStart(policy), windowStart: view.windowStart && eventsFrom(view.windowStart) };
  const reads = await Promise.allSettled(
    (['span', 'log'] as const).map(async (via) => {
      const { tags, refusal } = await readTraceTags(api, via, starts, notBefore);
      if (refusal) notes.push(`Sentry refuses to search ${via}s, so no tag was looked for on them: ${refusal}`);
      return tags;
    }),
  );
  const tags = reads.flatMap((one) => (one.status === 'fulfilled' ? one.value : []));
  // One dataset that is down must not hide the tag in the other.
  const failure = reads.find((one) => one.status === 'rejected');
  if (failure && (tags.length === 0 || !(failure.reason instanceof Gap))) throw failure.reason;
  return mostTelling(tags, (tag) => Number(isOurs(policy, tag)));
}

export function tracesSource(api: SentryApi, startedAt: number): Source {
  const { org, project } = api.config;
  let refused = false;
  let reported = false;

  /** A zero is reported only if spans with some status came back. */
  async function serverErrorsOf(
    { policy, notBefore }: Poll,
    live: number,
    notes: string[],
  ): Promise<Traces['serverErrors']> {
    try {
      const statuses = await readStatuses(api, policy, notBefore);
      if (statuses.length > 0 && statuses.every((status) => status === 0))
        notes.push(`The app's spans show no status, ${UNSEEN}`);
      if (!statuses.some((status) => status > 0)) return undefined;
      const [failing, from] = [statuses.filter((status) => status >= 500), ceilTo(live, SECOND_MS)];
      return { from, count: failing.length > 0 ? await countRealSpans(api, policy, failing, from) : 0 };
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      refused = true;
      notes.push(`Sentry refuses to search the statuses of spans, ${UNSEEN}: ${error.message}`);
      return undefined;
    }
  }

  return {
    id: 'sentry:traces',
    role: 'traces',
    name: `Sentry spans and logs of ${org}/${project}`,
    reproduce: api.reproduce(
      api.orgPath('events'),
      searchParams({
        dataset: 'spans',
        fields: { release: tagValue, [STATUS]: amount, 'count_sample()': amount },
        query: `project:${project} ${REQUESTS}`,
        from: startedAt - HOUR_MS,
      }),
    ),
    async read(poll) {
      const { policy, view } = poll;
      const needsStatuses = sourcesOf(policy, 'traffic').length === 0;
      if (view.tagSeen && reported && !needsStatuses) return null;
      reported = true;
      const notes: string[] = [];
      const tags = view.tagSeen ? [] : await tagsOf(api, poll, notes);
      const serverErrors =
        needsStatuses && !refused && view.live !== null ? await serverErrorsOf(poll, view.live, notes) : undefined;
      return { kind: 'traces', tags, serverErrors, ...(notes.length > 0 && { notes }) };
    },
  };
}
