// A stand-in for Sentry: it takes the real SDK's envelopes, and answers the reads that prodproof makes.
import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { parseDuration } from '../config/values.js';
import { ceilTo, floorTo } from '../core/numbers.js';
import { iso } from '../core/words.js';
import { ingest } from './ingest.js';
import type { Reply } from './serve.js';
import { cellOf, type Dataset, groupBy, quantityOf, TrackerData } from './tracker-data.js';

const PAGE_ROWS = 100;

function rangeOf(params: URLSearchParams): [from: number, until: number] {
  const period = params.get('statsPeriod');
  if (period) return [Date.now() - parseDuration(period), Date.now()];
  return [Date.parse(params.get('start') ?? ''), Date.parse(params.get('end') ?? '')];
}

function paged(rows: unknown[], params: URLSearchParams, wrap: (page: unknown[]) => unknown): Reply {
  const offset = Number(params.get('cursor')?.split(':')[1] ?? 0);
  const link = `<http://tracker/>; rel="next"; results="${offset + PAGE_ROWS < rows.length}"; cursor="0:${offset + PAGE_ROWS}:0"`;
  return { headers: { link }, body: wrap(rows.slice(offset, offset + PAGE_ROWS)) };
}

export class Tracker extends TrackerData {
  readonly org = 'acme';
  readonly project = { id: '42', slug: 'shop' };
  readonly token = `sntryu_${randomBytes(16).toString('hex')}`;
  readonly #key = randomBytes(16).toString('hex');
  url = '';

  get dsn(): string {
    return `${this.url.replace('//', `//${this.#key}@`)}/${this.project.id}`;
  }

  async answer({ pathname, searchParams: params }: URL, request: IncomingMessage): Promise<Reply> {
    if (pathname === `/api/${this.project.id}/envelope/`) {
      if (ingest(this, await buffer(request), request.headers['content-encoding'])) return { body: {} };
      return { status: 429, headers: { 'x-sentry-rate-limits': '60:error:organization:usage_exceeded' }, body: {} };
    }
    if (request.headers.authorization !== `Bearer ${this.token}`)
      return { status: 401, body: { detail: 'Invalid token' } };
    const [org, own] = [`/api/0/organizations/${this.org}`, `/api/0/projects/${this.org}/${this.project.slug}`];
    const routes: Record<string, () => Reply> = {
      [`${own}/`]: () => ({ body: this.project }),
      [`${own}/keys/`]: () => ({ body: [{ isActive: true, dsn: { public: this.dsn } }] }),
      [`${own}/filters/`]: () => ({ body: [] }),
      [`${own}/environments/`]: () => ({
        body: groupBy([...this.rows.sessions, ...this.rows.errors], ['environment']).map((rows) => ({
          name: cellOf('environment', rows),
        })),
      }),
      [`${org}/projects/`]: () => ({ body: [this.project] }),
      [`${org}/events/`]: () => this.#events(params),
      [`${org}/issues/`]: () => this.#issues(params),
      [`${org}/sessions/`]: () => this.#series('sessions', params, params.get('query') ?? ''),
      [`${org}/stats_v2/`]: () => this.#series('outcomes', params, `category:${params.get('category')}`),
    };
    return routes[pathname]?.() ?? { status: 404, body: { detail: 'The requested resource does not exist' } };
  }

  #events(params: URLSearchParams): Reply {
    const dataset = (['errors', 'spans', 'logs'] as const).find((name) => name === params.get('dataset'));
    if (!dataset) return { status: 400, body: { detail: 'dataset must be one of: errors, spans, logs' } };
    const fields = params.getAll('field');
    const groups = groupBy(this.select(dataset, ...rangeOf(params), params.get('query') ?? ''), fields);
    const rows = groups.map((group) => Object.fromEntries(fields.map((field) => [field, cellOf(field, group)])));
    return paged(rows, params, (data) => ({
      data,
      meta: { fields: Object.fromEntries(fields.map((field) => [field, 'string'])), dataset },
    }));
  }

  #issues(params: URLSearchParams): Reply {
    const query = params.get('query') ?? '';
    const born = query.includes('firstRelease:');
    const range: [number, number] = born ? [0, Infinity] : rangeOf(params);
    const hits = new Set(this.select('errors', ...range, query.replace('firstRelease:', 'release:')));
    const issues = groupBy(this.select('errors', 0, Infinity), ['issue']).flatMap((life) => {
      const [first] = life.sort((a, b) => a.at - b.at);
      if (!first || !(born ? [first] : life).some((row) => hits.has(row))) return [];
      const id = String(first['issue.id']);
      const permalink = `${this.url}/organizations/${this.org}/issues/${id}/`;
      return [
        {
          id,
          shortId: first.issue,
          title: first.title,
          status: 'unresolved',
          permalink,
          lifetime: { firstSeen: iso(first.at) },
        },
      ];
    });
    return paged(issues, params, (page) => page);
  }

  /** As in Sentry, the range is widened to whole intervals. */
  #series(dataset: Dataset, params: URLSearchParams, query: string): Reply {
    const step = parseDuration(params.get('interval') ?? '1h');
    const [from, until] = rangeOf(params);
    const [start, end] = [floorTo(from, step), ceilTo(until, step)];
    const starts = Array.from({ length: (end - start) / step }, (_, index) => start + index * step);
    const [columns, field] = [params.getAll('groupBy'), params.get('field') ?? ''];
    const groups = groupBy(this.select(dataset, start, end, query), columns).map((rows) => {
      const counts = starts.map(() => 0);
      for (const { at, quantity } of rows)
        counts[Math.floor((at - start) / step)] = (counts[Math.floor((at - start) / step)] ?? 0) + quantity;
      const by = Object.fromEntries(columns.map((column) => [column, cellOf(column, rows)]));
      return { by, totals: { [field]: quantityOf(rows) }, series: { [field]: counts } };
    });
    return { body: { intervals: starts.map(iso), groups } };
  }
}
