// The embedded tracker's tables: its rows, and how they are grouped.
import { floorTo, getOrCreate, SECOND_MS, sumOf } from '../core/numbers.js';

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
