// The tags on a project's spans and logs.
import type { ReadingOf } from '../../core/observations.js';
import { Refused, type SentryApi } from './api.js';
import { amount, searchInBatch, stamp, tagValue } from './events.js';

export type TraceTag = ReadingOf<'traces'>['tags'][number];

export interface Starts {
  /** Where searches start that all services share. */
  start: number;
  windowStart: number | null;
}

const NANOSECONDS_IN_MS = 1e6;
const tag = { release: tagValue, environment: tagValue };

type Form = (api: SentryApi, starts: Starts, notBefore: number) => Promise<Omit<TraceTag, 'via'>[]>;

const newest =
  (dataset: string): Form =>
  async (api, { start: from }, notBefore) => {
    const request = { dataset, fields: { ...tag, 'max(timestamp)': stamp }, from, partial: true };
    const { rows } = await searchInBatch(api, `${dataset} ${from}`, request, notBefore);
    return rows.map(({ release, environment, 'max(timestamp)': lastAt }) => ({ release, environment, lastAt }));
  };

/** Logs have no `max(timestamp)`. */
const newestLog: Form = async (api, { start: from }, notBefore) => {
  const request = { dataset: 'logs', fields: { ...tag, 'max(timestamp_precise)': amount }, from, partial: true };
  const { rows } = await searchInBatch(api, `logs ${from}`, request, notBefore);
  return rows.map(({ release, environment, 'max(timestamp_precise)': nanoseconds }) => ({
    release,
    environment,
    lastAt: Math.floor(nanoseconds / NANOSECONDS_IN_MS),
  }));
};

/** Without a newest time, all that a row shows is that it came after the start of the search. */
const counted =
  (dataset: string): Form =>
  async (api, { windowStart: from }, notBefore) => {
    if (from === null) return [];
    const request = { dataset, fields: { ...tag, 'count()': amount }, from, partial: true };
    const { rows } = await searchInBatch(api, `counted ${dataset} ${from}`, request, notBefore);
    return rows.flatMap(({ release, environment, 'count()': count }) =>
      count > 0 ? { release, environment, lastAt: from } : [],
    );
  };

/** The forms of each search, to try in order. Servers from before the span store have `transactions`. */
const FORMS = {
  span: [newest('spans'), counted('spans'), newest('transactions')],
  log: [newestLog, counted('logs')],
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
