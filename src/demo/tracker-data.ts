// The embedded tracker's tables: its rows, and how it groups them for a query.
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
