// The embedded tracker's tables, and the ranges, searches and pages that its endpoints share. It refuses what Sentry refuses.

import { fitsGlob } from '../core/glob.js';
import { floorTo, getOrCreate, SECOND_MS, sumOf } from '../core/numbers.js';
import { parseDuration } from '../kit/values.js';
import type { Reply } from './serve.js';

export interface TrackerRow {
  at: number;
  quantity: number;
  /** Ingestion takes time: a query sees the row from then on. */
  readableAt: number;
  [column: string]: unknown;
}

export type Dataset = 'errors' | 'spans' | 'logs' | 'sessions' | 'outcomes';

/** Where one project's data goes. */
export type Inbox = Pick<TrackerData, 'add' | 'addEvent'>;

export class TrackerData {
  readonly project = { id: '42', slug: 'shop' };
  readonly projects = [this.project];
  readonly rows: Record<Dataset, TrackerRow[]> = { errors: [], spans: [], logs: [], sessions: [], outcomes: [] };
  readonly lagMs: Record<Dataset, number> = { errors: 300, spans: 300, logs: 300, sessions: 300, outcomes: 300 };
  overQuota = false;
  #issues = new Map<string, number>();

  add(dataset: Dataset, row: Partial<TrackerRow>): void {
    const usual = { project: this.project.slug, at: Date.now(), quantity: 1 };
    this.rows[dataset].push({ ...usual, readableAt: Date.now() + this.lagMs[dataset], ...row });
  }

  /** Returns whether the event was accepted. */
  addEvent(event: Partial<TrackerRow> & { title: string }): boolean {
    const fate = this.overQuota
      ? { outcome: 'rate_limited', reason: 'error_usage_exceeded' }
      : { outcome: 'accepted', reason: 'none' };
    const project = event.project ?? this.project.slug;
    this.add('outcomes', { category: 'error', project, ...fate, at: event.at ?? Date.now() });
    if (this.overQuota) return false;
    const id = getOrCreate(this.#issues, `${project} ${event.title}`, () => this.#issues.size + 1);
    this.add('errors', {
      level: 'error',
      'issue.id': id,
      issue: `${String(project).toUpperCase()}-${id}`,
      ...event,
      at: floorTo(event.at ?? Date.now(), SECOND_MS),
    });
    return true;
  }

  inboxOf(project: string): Inbox {
    return {
      add: (dataset, row) => this.add(dataset, { ...row, project }),
      addEvent: (event) => this.addEvent({ ...event, project }),
    };
  }

  readable(dataset: Dataset): TrackerRow[] {
    const now = Date.now();
    return this.rows[dataset].filter(({ readableAt }) => readableAt <= now);
  }
}

export function groupBy(rows: TrackerRow[], columns: string[]): TrackerRow[][] {
  const groups = new Map<string, TrackerRow[]>();
  for (const row of rows) getOrCreate(groups, JSON.stringify(columns.map((column) => row[column])), () => []).push(row);
  return [...groups.values()];
}

export const quantityOf = (rows: TrackerRow[]): number => sumOf(rows, ({ quantity }) => quantity);

export const firstOf = (rows: TrackerRow[]): number => rows.reduce((at, row) => Math.min(at, row.at), Infinity);
export const lastOf = (rows: TrackerRow[]): number => rows.reduce((at, row) => Math.max(at, row.at), 0);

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
