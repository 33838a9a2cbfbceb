// A stand-in for Sentry: it takes the real SDKs' envelopes, and answers the reads that prodproof makes.
import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { ingest } from './ingest.js';
import type { Reply } from './serve.js';
import { TrackerData } from './tracker-data.js';
import { listIssues, searchEvents } from './tracker-events.js';
import { paged, Refusal } from './tracker-query.js';
import { readSeries } from './tracker-series.js';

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
