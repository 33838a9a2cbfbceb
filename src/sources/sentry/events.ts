// Queries of the events endpoint. Tags are grouped by and compared here, since a slip in a search finds nothing, silently.
import { z } from 'zod';
import { horizonOf } from '../../core/facts/phases.js';
import { floorTo, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { iso } from '../../core/words.js';
import { shaped } from '../net/answers.js';
import { Gap } from '../source.js';
import { type Params, Refused, type SentryApi } from './api.js';
import { projectOf } from './project.js';

/** Sentry only corrects a clock that is over 55 minutes off, so an event can be stamped that far ahead. */
const CLOCK_SKEW_MS = HOUR_MS;
const MOST_TAGS = 10;

export const tagValue = z
  .string()
  .nullable()
  .transform((value) => value || null);
export const amount = z.number().min(0);
/** Errors have ISO times, without a zone on old servers; spans have seconds since the epoch. */
export const stamp = z
  .union([
    z.number().transform((seconds) => seconds * 1000),
    z.string().transform((text) => Date.parse(/Z|[+-]\d\d:\d\d$/.test(text) ? text : `${text}Z`)),
  ])
  .pipe(z.number());

const pageShape = z.object({
  data: z.array(z.unknown()),
  meta: z.object({ fields: z.record(z.string(), z.unknown()).optional(), dataScanned: z.string().optional() }),
});

export interface Search<Shape extends z.ZodRawShape> {
  dataset: string;
  /** The fields to select, and the type of each. */
  fields: Shape;
  query?: string;
  from: number;
  until?: number | null;
  /** Take the rows of a thinned copy or of the first page: right only where a row is good news. */
  partial?: boolean;
}

/** `*` is a wildcard even in quotes. A backslash cannot be in a valid release or environment. */
export const term = (key: string, value: string): string => `${key}:"${value.replace(/["*]/g, '\\$&')}"`;

export const ownTags = ({ release, tracker }: { release: string; tracker: { environment: string } }): string =>
  `${term('release', release)} ${term('environment', tracker.environment)}`;

/** One start for all services of a run, so that they can share the answer. */
export const sharedStart = (policy: Policy): number => floorTo(horizonOf(policy), MINUTE_MS);

export function searchParams({ dataset, fields, query, from, until }: Search<z.ZodRawShape>): Params {
  const names = Object.keys(fields);
  return [
    ['dataset', dataset],
    ...names.map((name): Params[number] => ['field', name]),
    ...(query ? [['query', query] as Params[number]] : []),
    ['start', iso(floorTo(from, SECOND_MS))],
    ['end', iso(floorTo(until ?? Date.now() + CLOCK_SKEW_MS, SECOND_MS))],
  ];
}

export async function search<Shape extends z.ZodRawShape>(
  api: SentryApi,
  request: Search<Shape>,
): Promise<z.output<z.ZodObject<Shape>>[]> {
  const groups = Object.keys(request.fields).filter((name) => !name.includes('('));
  const params: Params = [
    ['project', (await projectOf(api)).id],
    ...searchParams(request),
    // A stable order keeps a row from slipping between two pages.
    ...groups.slice(0, 3).map((name): Params[number] => ['sort', name]),
    ['per_page', '100'],
    ...(request.dataset === 'spans' ? [['sampling', 'HIGHEST_ACCURACY'] as Params[number]] : []),
  ];
  const pages = await api.pages(api.orgPath('events'), params, pageShape);
  for (const { meta } of pages) {
    // With no usable project, Sentry answers 200 and an empty list.
    if (!meta.fields)
      throw new Gap('unreadable', 'it answered without running the query', {
        next: "Check that the token's user or integration can see the project.",
      });
    if (meta.dataScanned === 'partial' && !request.partial)
      throw new Gap('partial', 'it answered from a part of the data only');
  }
  const rows = shaped(
    pages.flatMap(({ data }) => data),
    z.array(z.object(request.fields)),
  );
  // Rows that arrive between two pages push others onto the next one again.
  return [...new Map(rows.map((row) => [JSON.stringify(groups.map((name) => Reflect.get(row, name))), row])).values()];
}

/** Error and message events. Servers from before the `errors` dataset keep them in `discover`, among transactions. */
export async function searchErrors<Shape extends z.ZodRawShape>(
  api: SentryApi,
  request: Omit<Search<Shape>, 'dataset'>,
): Promise<z.output<z.ZodObject<Shape>>[]> {
  const server = api.setup.shared.one(`${api.key} datasets`, () => ({ hasErrors: true }));
  try {
    if (server.hasErrors) return await search(api, { ...request, dataset: 'errors' });
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    if (error.status === 404) {
      const next =
        'prodproof needs the events API of sentry.io or a self-hosted Sentry. GlitchTip and Bugsink have none.';
      throw new Gap('misconfigured', 'this server or plan has no events API (HTTP 404)', {
        next,
        question: "Sentry's events API answered 404. Is this the right server, and does the plan include the API?",
      });
    }
    if (!/dataset must be/i.test(error.message) || !error.message.includes('discover')) throw error;
    server.hasErrors = false;
  }
  return search(api, {
    ...request,
    dataset: 'discover',
    query: `!event.type:transaction ${request.query ?? ''}`.trim(),
  });
}

/** The tags most worth keeping in an observation: `weight` first, then the newest. */
export function mostTelling<Item extends { lastAt: number }>(tags: Item[], weight: (tag: Item) => number): Item[] {
  const weighed = tags.map((tag) => ({ tag, weight: weight(tag) }));
  weighed.sort((a, b) => b.weight - a.weight || b.tag.lastAt - a.tag.lastAt);
  return weighed.slice(0, MOST_TAGS).map(({ tag }) => tag);
}
