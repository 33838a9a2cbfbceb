// Spans and logs: a place to see the release's tag, and the only one to see a 5xx when no traffic source is set.
import { z } from 'zod';
import { eventsFrom } from '../../core/facts/errors.js';
import { ceilTo, HOUR_MS, SECOND_MS, sumOf } from '../../core/numbers.js';
import type { ReadingOf } from '../../core/observations.js';
import { isIgnored, normalPath } from '../../core/paths.js';
import { type Policy, sourcesOf } from '../../core/policy.js';
import { isOurs } from '../../core/releases.js';
import { Gap, type Poll, type Source } from '../../kit/source.js';
import { Refused, type SentryApi } from './api.js';
import {
  amount,
  mostTelling,
  ownTags,
  search,
  searchInBatch,
  searchParams,
  sharedStart,
  stamp,
  tagValue,
} from './search.js';

/** The attribute's own name, `http.response.status_code`, is taken for a string and finds nothing. */
const STATUS = 'http.response_status_code';
const REQUESTS = 'is_transaction:true span.op:http.server';

/** Stored spans, not the count that Sentry scales up by the sample rate. */
const statusFields = { [STATUS]: z.coerce.number().catch(0), 'count_sample()': amount };

/** The statuses on this release's spans since the run began. A span with none has 0. */
export async function readStatuses(api: SentryApi, policy: Policy, notBefore: number): Promise<number[]> {
  const fields = { release: tagValue, environment: tagValue, ...statusFields };
  const request = { dataset: 'spans', fields, query: REQUESTS, from: policy.startedAt, partial: true };
  const { rows } = await searchInBatch(api, `statuses ${policy.startedAt}`, request, notBefore);
  return rows.filter((row) => isOurs(policy, row)).map((row) => row[STATUS]);
}

/** How many spans of real requests since `from` have one of these statuses. */
export async function countRealSpans(
  api: SentryApi,
  policy: Policy,
  statuses: number[],
  from: number,
): Promise<number> {
  const { rows } = await search(api, {
    ...{ dataset: 'spans', from, partial: true, mostPages: 3, sort: ['-count_sample()'] },
    fields: { 'url.path': z.string().nullable(), 'user_agent.original': z.string().nullable(), ...statusFields },
    query: `${ownTags(policy)} ${REQUESTS} ${STATUS}:[${statuses.join(',')}]`,
  });
  const real = rows.filter(
    (row) =>
      !isIgnored(policy, normalPath(row['url.path'] ?? '/')) &&
      !/^(prodproof|kube-probe)\//.test(row['user_agent.original'] ?? ''),
  );
  return sumOf(real, (row) => row['count_sample()']);
}

type TraceTag = ReadingOf<'traces'>['tags'][number];

interface Starts {
  /** Where searches start that all services share. */
  start: number;
  windowStart: number | null;
}

const NANOSECONDS_IN_MS = 1e6;
const tagFields = { release: tagValue, environment: tagValue };

type Form = (api: SentryApi, starts: Starts, notBefore: number) => Promise<Omit<TraceTag, 'via'>[]>;

const newest =
  (dataset: string): Form =>
  async (api, { start: from }, notBefore) => {
    const request = { dataset, fields: { ...tagFields, 'max(timestamp)': stamp }, from, partial: true };
    const { rows } = await searchInBatch(api, `${dataset} ${from}`, request, notBefore);
    return rows.map(({ release, environment, 'max(timestamp)': lastAt }) => ({ release, environment, lastAt }));
  };

/** Logs have no `max(timestamp)`. */
const newestLog: Form = async (api, { start: from }, notBefore) => {
  const request = { dataset: 'logs', fields: { ...tagFields, 'max(timestamp_precise)': amount }, from, partial: true };
  const { rows } = await searchInBatch(api, `logs ${from}`, request, notBefore);
  return rows.map(({ release, environment, 'max(timestamp_precise)': nanoseconds }) => ({
    release,
    environment,
    lastAt: Math.floor(nanoseconds / NANOSECONDS_IN_MS),
  }));
};

/** Without a newest time, all that a row shows is that it came after the start of the search. */
const anyInWindow =
  (dataset: string): Form =>
  async (api, { windowStart: from }, notBefore) => {
    if (from === null) return [];
    const request = { dataset, fields: { ...tagFields, 'count()': amount }, from, partial: true };
    const { rows } = await searchInBatch(api, `counted ${dataset} ${from}`, request, notBefore);
    return rows.flatMap(({ release, environment, 'count()': count }) =>
      count > 0 ? { release, environment, lastAt: from } : [],
    );
  };

/** The forms of each search, to try in order. Servers from before the span store have `transactions`. */
const FORMS = {
  span: [newest('spans'), anyInWindow('spans'), newest('transactions')],
  log: [newestLog, anyInWindow('logs')],
};

/** The tags, or why Sentry refuses every form of the search. */
export async function readTraceTags(
  api: SentryApi,
  via: TraceTag['via'],
  starts: Starts,
  notBefore: number,
): Promise<{ tags: TraceTag[]; refusal?: string }> {
  const refusals = api.setup.shared.one(`${api.orgKey} refused ${via} searches`, () => new Map<Form, string>());
  for (const form of FORMS[via].filter((one) => !refusals.has(one))) {
    try {
      return { tags: (await form(api, starts, notBefore)).map((found) => ({ via, ...found })) };
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      refusals.set(form, error.message);
    }
  }
  return { tags: [], refusal: [...refusals.values()][0] };
}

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
