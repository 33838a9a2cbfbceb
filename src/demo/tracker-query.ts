// What the embedded tracker's endpoints share: projects, ranges, searches and pages. It refuses what Sentry refuses.

import { fitsGlob } from '../core/glob.js';
import { parseDuration } from '../kit/values.js';
import type { Reply } from './serve.js';
import type { Dataset, TrackerData, TrackerRow } from './tracker-data.js';

const MOST_ROWS = 100;
const TERM = /(!?)([\w.]+):(?:"((?:\\.|[^"\\])*)"|\[(.*?)\]|([^\s()]+))/g;
const ITEM = /"((?:\\.|[^"\\])*)"|[^,\s]+/g;
/** Sentry takes a name that it does not know for a string tag, which a number never matches. */
const NEVER_FOUND = ['http.response.status_code'];

export class Refusal extends Error {
  readonly status: number;

  constructor(detail: string, status = 400) {
    super(detail);
    this.status = status;
  }
}

export function rangeOf(params: URLSearchParams): [from: number, until: number] {
  const period = params.get('statsPeriod') ?? (params.has('start') || params.has('end') ? null : '90d');
  if (period) return [Date.now() - parseDuration(period), Date.now()];
  const [from, until] = [Date.parse(params.get('start') ?? ''), Date.parse(params.get('end') ?? '')];
  if (!(from < until)) throw new Refusal('start and end are both required, and start must be before end');
  return [from, until];
}

export const columnOf = (row: TrackerRow | undefined, name: string): unknown =>
  NEVER_FOUND.includes(name) ? null : (row?.[name] ?? null);

/** Terms that must all hold: `key:value`, `key:"value"`, `key:[a,"b"]` and `has:key`, with `!` before one and `*` in a value. */
export function matcher(query: string): (row: TrackerRow) => boolean {
  const rest = query.replace(TERM, '').trim();
  if (rest !== '') throw new Refusal(`Parse error at '${rest}'`);
  const terms = [...query.matchAll(TERM)].map(([, not, key = '', quoted, list, bare = '']) => {
    if (key === 'has') return (row: TrackerRow) => Boolean(columnOf(row, bare)) !== (not === '!');
    const patterns =
      list === undefined ? [quoted ?? bare] : [...list.matchAll(ITEM)].map(([item, inner]) => inner ?? item);
    // An escaped star is swapped for a character that no tag has, on both sides.
    const fits = (pattern: string, value: string): boolean =>
      fitsGlob(pattern.replaceAll('\\*', '\0').replaceAll('\\"', '"'), value.replaceAll('*', '\0'));
    return (row: TrackerRow) => patterns.some((one) => fits(one, String(columnOf(row, key) ?? ''))) !== (not === '!');
  });
  return (row) => terms.every((holds) => holds(row));
}

/** The readable rows of the request's projects and range that match `query`. */
export function select(
  data: TrackerData,
  dataset: Dataset,
  params: URLSearchParams,
  query: string,
  [from, until] = rangeOf(params),
): TrackerRow[] {
  const asked = params.getAll('project').filter((name) => name !== '-1');
  const projects = asked.map((name) => data.projects.find(({ id, slug }) => name === id || name === slug)?.slug);
  if (projects.includes(undefined)) throw new Refusal('You do not have permission to perform this action.', 403);
  const [slugs, matches] = [new Set<unknown>(projects), matcher(query)];
  return data
    .readable(dataset)
    .filter((row) => row.at >= from && row.at < until && (slugs.size === 0 || slugs.has(row.project)) && matches(row));
}

export function paged(
  rows: unknown[],
  params: URLSearchParams,
  sizeName: string,
  wrap: (page: unknown[]) => unknown = (page) => page,
): Reply {
  const size = Number(params.get(sizeName) ?? MOST_ROWS);
  if (!(size >= 1 && size <= MOST_ROWS)) throw new Refusal(`Invalid ${sizeName} value. Must be between 1 and 100.`);
  const offset = Number(params.get('cursor')?.split(':')[1] ?? 0);
  const link = `<http://tracker/>; rel="next"; results="${offset + size < rows.length}"; cursor="0:${offset + size}:0"`;
  return { headers: { link }, body: wrap(rows.slice(offset, offset + size)) };
}
