// The embedded tracker's tables: what it makes of envelopes, and how it groups rows for a query.
import { floorTo, getOrCreate, SECOND_MS, sumOf } from '../core/numbers.js';
import { iso } from '../core/words.js';

export interface TrackerRow {
  at: number;
  quantity: number;
  /** Ingestion takes time: a query sees the row from then on. */
  readableAt: number;
  [column: string]: unknown;
}

export type Dataset = 'errors' | 'spans' | 'logs' | 'sessions' | 'outcomes';

interface EventItem {
  event_id: string;
  timestamp?: number;
  release?: string;
  environment?: string;
  level?: string;
  message?: string;
  exception?: { values: { type: string; value: string }[] };
}

interface SessionsItem {
  attrs: object;
  aggregates: { started: string; exited?: number; errored?: number; crashed?: number }[];
}

export class TrackerData {
  readonly rows: Record<Dataset, TrackerRow[]> = { errors: [], spans: [], logs: [], sessions: [], outcomes: [] };
  readonly lagMs: Record<Dataset, number> = { errors: 300, spans: 300, logs: 300, sessions: 300, outcomes: 300 };
  overQuota = false;
  #issues = new Map<string, number>();

  add(dataset: Dataset, row: Partial<TrackerRow>): void {
    this.rows[dataset].push({ at: Date.now(), quantity: 1, readableAt: Date.now() + this.lagMs[dataset], ...row });
  }

  /** Returns whether the event was accepted. */
  addEvent(event: Partial<TrackerRow> & { title: string }): boolean {
    const fate = this.overQuota
      ? { outcome: 'rate_limited', reason: 'error_usage_exceeded' }
      : { outcome: 'accepted', reason: 'none' };
    this.add('outcomes', { category: 'error', ...fate, at: event.at ?? Date.now() });
    if (this.overQuota) return false;
    const id = getOrCreate(this.#issues, event.title, () => this.#issues.size + 1);
    this.add('errors', {
      level: 'error',
      'issue.id': id,
      issue: `SHOP-${id}`,
      ...event,
      at: floorTo(event.at ?? Date.now(), SECOND_MS),
    });
    return true;
  }

  /** Returns whether all of the envelope was accepted. */
  ingest(envelope: string): boolean {
    const [, ...lines] = envelope
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    let accepted = true;
    for (let index = 0; index + 1 < lines.length; index += 2) {
      const [{ type }, item] = [lines[index], lines[index + 1]];
      if (type === 'event') accepted = this.#ingestEvent(item) && accepted;
      if (type === 'sessions') this.#ingestSessions(item);
      if (type === 'client_report')
        for (const lost of item.discarded_events) this.add('outcomes', { outcome: 'client_discard', ...lost });
    }
    return accepted;
  }

  #ingestEvent({ event_id: id, timestamp, release, environment, level, message, exception }: EventItem): boolean {
    const thrown = exception?.values.at(-1);
    const title = thrown ? `${thrown.type}: ${thrown.value}` : String(message);
    return this.addEvent({
      id,
      release,
      environment,
      level,
      title,
      at: timestamp ? timestamp * SECOND_MS : Date.now(),
    });
  }

  #ingestSessions({ attrs, aggregates }: SessionsItem): void {
    for (const { started, exited: healthy, errored, crashed } of aggregates) {
      for (const [status, quantity] of Object.entries({ healthy, errored, crashed })) {
        if (quantity) this.add('sessions', { ...attrs, 'session.status': status, quantity, at: Date.parse(started) });
      }
    }
  }

  /** The readable rows between two times that match a search of `key:value`, `key:"value"` and `key:[a,b]` terms. */
  select(dataset: Dataset, from: number, until: number, query = ''): TrackerRow[] {
    const terms = [...query.matchAll(/([\w.]+):(?:"((?:\\.|[^"\\])*)"|\[(.*?)\]|(\S+))/g)]
      .filter(([, key]) => key !== 'project')
      .map(([, key = '', quoted, list, bare]) => ({
        key,
        values: list?.split(',') ?? [quoted?.replace(/\\(.)/g, '$1') ?? bare],
      }));
    const now = Date.now();
    return this.rows[dataset].filter(
      (row) =>
        row.readableAt <= now &&
        row.at >= from &&
        row.at < until &&
        terms.every(({ key, values }) => values.includes(String(row[key]))),
    );
  }
}

export function groupBy(rows: TrackerRow[], columns: string[]): TrackerRow[][] {
  const groups = new Map<string, TrackerRow[]>();
  for (const row of rows) getOrCreate(groups, JSON.stringify(columns.map((column) => row[column])), () => []).push(row);
  return [...groups.values()];
}

export const quantityOf = (rows: TrackerRow[]): number => sumOf(rows, ({ quantity }) => quantity);

export function cellOf(field: string, rows: TrackerRow[]): unknown {
  if (field === 'count()') return quantityOf(rows);
  if (field === 'count_sample()') return rows.length;
  if (field === 'max(timestamp)' || field === 'timestamp')
    return iso(rows.reduce((at, row) => Math.max(at, row.at), 0));
  if (field === 'min(timestamp)') return iso(rows.reduce((at, row) => Math.min(at, row.at), Infinity));
  return rows[0]?.[field] ?? null;
}
