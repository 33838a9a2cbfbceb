// A stand-in for Sentry: it takes the real SDKs' envelopes, and answers the reads that prodproof makes.

import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { ceilTo, floorTo, MINUTE_MS } from '../core/numbers.js';
import { iso } from '../core/words.js';
import { parseDuration } from '../kit/values.js';
import { ingest } from './ingest.js';
import type { Reply } from './serve.js';
import {
  columnOf,
  firstOf,
  groupBy,
  lastOf,
  matcher,
  paged,
  quantityOf,
  Refusal,
  rangeOf,
  select,
  TrackerData,
  type TrackerRow,
} from './tracker-data.js';

const MOST_FIELDS = 20;

type Functions = Record<string, (rows: TrackerRow[]) => unknown>;

/** The functions that each dataset has. Some revisions have `max(timestamp)` on spans, and this is one that has not. */
const FUNCTIONS: Record<'errors' | 'spans' | 'logs', Functions> = {
  errors: {
    'count()': quantityOf,
    'min(timestamp)': (rows) => iso(firstOf(rows)),
    'max(timestamp)': (rows) => iso(lastOf(rows)),
  },
  spans: { 'count()': quantityOf, 'count_sample()': (rows) => rows.length },
  logs: { 'count()': quantityOf, 'max(timestamp_precise)': (rows) => lastOf(rows) * 1e6 },
};

function sortRows(rows: Record<string, unknown>[], fields: string[], terms: string[]): void {
  for (const term of terms.toReversed()) {
    const key = term.replace(/^-/, '');
    // `issue` is selected under the alias `issue.id`.
    if (!fields.includes(key) || key === 'issue') throw new Refusal('Cannot sort by a field that is not selected.');
    const rank = (row: Record<string, unknown>): string => (row[key] ?? '') as string;
    rows.sort((a, b) => (Number(rank(a) > rank(b)) - Number(rank(a) < rank(b))) * (key === term ? 1 : -1));
  }
}

function searchEvents(data: TrackerData, params: URLSearchParams): Reply {
  const dataset = (['errors', 'spans', 'logs'] as const).find((name) => name === params.get('dataset'));
  if (!dataset) throw new Refusal('dataset must be one of: errors, spans, logs');
  const [fields, functions] = [params.getAll('field'), FUNCTIONS[dataset]];
  if (fields.length === 0 || fields.length > MOST_FIELDS) throw new Refusal('Select between 1 and 20 fields.');
  const unknown = fields.find((field) => field.includes('(') && !functions[field]);
  if (unknown) throw new Refusal(`${unknown} is invalid on ${dataset}`);
  const plain = fields.filter((field) => !functions[field]);
  const both = plain.find((field) => fields.some((other) => other.includes(`(${field})`)));
  if (both) throw new Refusal(`A single field cannot be used both inside and outside a function: ${both}`);

  const found = select(data, dataset, params, params.get('query') ?? '');
  const stamped = plain.includes('timestamp') ? found.map((row) => ({ ...row, timestamp: iso(row.at) })) : found;
  const groups = plain.length < fields.length ? groupBy(stamped, plain) : stamped.map((row) => [row]);
  const rows = groups.map((group) =>
    Object.fromEntries(fields.map((field) => [field, functions[field]?.(group) ?? columnOf(group[0], field)])),
  );
  sortRows(rows, fields, params.getAll('sort'));
  const meta = { fields: Object.fromEntries(fields.map((field) => [field, 'string'])), dataset };
  return paged(rows, params, 'per_page', (page) => ({ data: page, meta }));
}

const seen = (rows: TrackerRow[]): { count: string; firstSeen: string; lastSeen: string } => ({
  count: String(quantityOf(rows)),
  firstSeen: iso(firstOf(rows)),
  lastSeen: iso(lastOf(rows)),
});

function listIssues(data: TrackerData, params: URLSearchParams, pages: string): Reply {
  const query = params.get('query') ?? 'is:unresolved';
  const matches = matcher(query);
  const lives = new Map(groupBy(data.readable('errors'), ['issue']).map((rows) => [rows[0]?.issue, rows]));
  const issues = groupBy(select(data, 'errors', params, ''), ['issue']).flatMap((rows) => {
    const life = lives.get(rows[0]?.issue) ?? rows;
    const bornAt = firstOf(life);
    const born = life.find(({ at }) => at === bornAt);
    const hits = rows.filter((row) => matches({ ...row, is: 'unresolved', firstRelease: born?.release }));
    if (!born || hits.length === 0) return [];
    const id = String(born['issue.id']);
    return {
      ...{ id, shortId: born.issue, title: born.title, level: rows.at(-1)?.level, permalink: `${pages}${id}/` },
      ...{ status: 'unresolved', issueCategory: 'error', ...seen(rows), lifetime: seen(life) },
      filtered: /(^| )(?!is:|firstRelease:)\S+:/.test(query) ? seen(hits) : null,
    };
  });
  if (params.get('sort') === 'freq') issues.sort((a, b) => Number(b.count) - Number(a.count));
  return paged(issues, params, 'limit');
}

const MOST_BUCKETS = 1000;
/** Of a larger answer, Sentry keeps the largest groups. */
const MOST_POINTS = 5000;

const ENDPOINTS = {
  sessions: { field: 'sum(session)', groups: ['project', 'release', 'environment', 'session.status'] },
  outcomes: { field: 'sum(quantity)', groups: ['project', 'outcome', 'reason', 'category'] },
};

function readSeries(data: TrackerData, dataset: keyof typeof ENDPOINTS, params: URLSearchParams): Reply {
  const { field, groups: allowed } = ENDPOINTS[dataset];
  const [columns, category] = [params.getAll('groupBy'), params.get('category')];
  const query = dataset === 'sessions' ? (params.get('query') ?? '') : category ? `category:${category}` : '';
  if (params.get('field') !== field) throw new Refusal(`Invalid field: "${params.get('field')}"`);
  if (columns.some((column) => !allowed.includes(column))) throw new Refusal('Invalid groupBy');
  if (/(?<!\\)\*/.test(query)) throw new Refusal('Invalid condition: wildcard search is not supported');
  if (dataset === 'outcomes' && !category && !columns.includes('category'))
    throw new Refusal('Query must have category as groupby or filter');

  const step = parseDuration(params.get('interval') ?? '1h');
  const [from, until] = rangeOf(params);
  // As in Sentry, the range is widened to whole intervals.
  const [start, end] = [floorTo(from, step), ceilTo(until, step)];
  if (step % MINUTE_MS !== 0) throw new Refusal('The interval has to be a multiple of the minimum interval.');
  if (end - start > MOST_BUCKETS * step)
    throw new Refusal('Your interval and date range would create too many results.');
  const starts = Array.from({ length: (end - start) / step }, (_, index) => start + index * step);
  const hasBuckets = dataset === 'sessions' || !columns.includes('project');
  const groups = groupBy(select(data, dataset, params, query, [start, end]), columns)
    .sort((a, b) => quantityOf(b) - quantityOf(a))
    .slice(0, hasBuckets ? Math.floor(MOST_POINTS / starts.length) : undefined)
    .map((rows) => {
      const counts = starts.map(() => 0);
      for (const { at, quantity } of rows) {
        const index = Math.floor((at - start) / step);
        counts[index] = (counts[index] ?? 0) + quantity;
      }
      const project = Number(data.projects.find(({ slug }) => slug === rows[0]?.project)?.id);
      const by = Object.fromEntries(
        columns.map((name) => [name, name === 'project' ? project : (rows[0]?.[name] ?? null)]),
      );
      return { by, totals: { [field]: quantityOf(rows) }, ...(hasBuckets && { series: { [field]: counts } }) };
    });
  return { body: { ...(hasBuckets && { intervals: starts.map(iso) }), groups } };
}

const NOT_FOUND = new Refusal('The requested resource does not exist', 404);
const OVER_QUOTA = {
  status: 429,
  headers: { 'x-sentry-rate-limits': '60:error:organization:usage_exceeded' },
  body: {},
};

export class Tracker extends TrackerData {
  readonly org = 'acme';
  readonly token = `sntryu_${randomBytes(16).toString('hex')}`;
  readonly #key = randomBytes(16).toString('hex');
  url = '';
  /** Some plans have no event search. */
  hasSearch = true;

  get dsn(): string {
    return this.#dsnOf(this.project.id);
  }

  #dsnOf(projectId: string): string {
    return `${this.url.replace('//', `//${this.#key}@`)}/${projectId}`;
  }

  async answer({ pathname, searchParams: params }: URL, request: IncomingMessage): Promise<Reply> {
    const target = this.projects.find(({ id }) => pathname === `/api/${id}/envelope/`);
    if (target) {
      const accepted = ingest(this.inboxOf(target.slug), await buffer(request), request.headers['content-encoding']);
      return accepted ? { body: {} } : OVER_QUOTA;
    }
    try {
      if (request.headers.authorization !== `Bearer ${this.token}`) throw new Refusal('Invalid token', 401);
      const [, scope, org, rest = ''] = /^\/api\/0\/(organizations|projects)\/([^/]+)\/(.*)\/$/.exec(pathname) ?? [];
      if (org !== this.org) throw NOT_FOUND;
      return scope === 'projects' ? this.#aboutProject(rest.split('/')) : this.#aboutOrganization(rest, params);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { status: error.status, body: { detail: error.message } };
    }
  }

  #aboutOrganization(endpoint: string, params: URLSearchParams): Reply {
    if (endpoint === 'projects') return paged(this.projects, params, 'per_page');
    if (endpoint === 'sessions') return readSeries(this, 'sessions', params);
    if (endpoint === 'stats_v2') return readSeries(this, 'outcomes', params);
    if (endpoint === 'issues') return listIssues(this, params, `${this.url}/organizations/${this.org}/issues/`);
    if (/^issues\/\d+\/activities$/.test(endpoint)) return { body: { activity: [] } };
    if (endpoint !== 'events') throw NOT_FOUND;
    if (this.hasSearch) return searchEvents(this, params);
    throw new Refusal('Discover, Performance, or Explore is required to access this endpoint.', 403);
  }

  #aboutProject([slug, endpoint, eventId]: string[]): Reply {
    const project = this.projects.find((one) => one.slug === slug);
    if (!project) throw NOT_FOUND;
    if (endpoint === undefined) return { body: project };
    if (endpoint === 'keys') return { body: [{ isActive: true, dsn: { public: this.#dsnOf(project.id) } }] };
    if (endpoint === 'filters') return { body: [] };
    if (endpoint === 'environments') {
      const rows = [...this.rows.sessions, ...this.rows.errors].filter((row) => row.project === slug);
      return { body: [...new Set(rows.map(({ environment }) => environment ?? ''))].map((name) => ({ name })) };
    }
    const event = this.readable('errors').find((row) => row.id === eventId && row.project === slug);
    if (endpoint !== 'events' || !event) throw NOT_FOUND;
    return { body: { eventID: eventId, groupID: String(event['issue.id']) } };
  }
}
