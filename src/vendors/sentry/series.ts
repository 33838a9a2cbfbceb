// The two endpoints that answer in time buckets: sessions and stats_v2.

import { z } from 'zod';
import { addTo, ceilTo, floorTo, HOUR_MS, MINUTE_MS } from '../../core/numbers.js';
import type { Bucket } from '../../core/observations.js';
import { overlaps, type Range, since } from '../../core/ranges.js';
import { iso } from '../../core/words.js';
import { Gap, type Poll } from '../../kit/source.js';
import { type Params, Refused, type SentryApi } from './api.js';
import { askInBatch, type Project, projectOf, projectParams } from './projects.js';
import { amount, sharedStart, stamp } from './search.js';

const MOST_BUCKETS = 990;
/** Sentry keeps only the largest groups of an answer that reaches 5,000 points, or 100 groups. */
const CROWDED = { points: 4500, groups: 100 };
export const PROJECTS_IN_A_TABLE = 10;
/** After the first read, only buckets this recent can still change. */
const LATEST_ARRIVAL_MS = 15 * MINUTE_MS;

const seriesShape = z.object({
  intervals: z.array(stamp),
  groups: z.array(
    z.object({
      by: z.record(z.string(), z.union([z.string(), z.number()]).nullable()),
      series: z.record(z.string(), z.array(amount.nullable())),
    }),
  ),
});

export interface Endpoint {
  name: 'sessions' | 'stats_v2';
  field: string;
  params: Params;
}

/** A command that shows the project's table of the last `period`, by the hour. */
export const reproduceTable = (api: SentryApi, { name, field, params }: Endpoint, period: string): string =>
  api.reproduce(api.orgPath(name), [
    ['project', api.config.project],
    ['field', field],
    ...params,
    ['statsPeriod', period],
    ['interval', '1h'],
  ]);

export interface Cell {
  by: Record<string, string | null>;
  start: number;
  count: number;
}

export interface Table {
  stepMs: number;
  cells: Cell[];
  /** Small groups may have been left out. */
  crowded: boolean;
}

async function readAt(
  api: SentryApi,
  { name, field, params }: Endpoint,
  projects: Project[],
  { from, until }: Range,
  stepMs: number,
): Promise<Table> {
  const range: Params = [
    ['interval', stepMs === HOUR_MS ? '1h' : `${stepMs / MINUTE_MS}m`],
    ['start', iso(floorTo(from, stepMs))],
    ['end', iso(Math.min(until, floorTo(Date.now(), MINUTE_MS) + MINUTE_MS))],
  ];
  const { body, more } = await api.get(
    api.orgPath(name),
    [...projectParams(projects), ['field', field], ...params, ...range],
    seriesShape,
  );
  const { intervals, groups } = body;
  if (intervals.length === 0) throw new Gap('unreadable', 'the answer covers no time');
  const cells = groups.flatMap(({ by, series }) => {
    const counts = series[field];
    if (counts?.length !== intervals.length)
      throw new Gap('unreadable', `the answer has no ${field} for each interval`);
    const labels = Object.fromEntries(Object.entries(by).map(([key, value]) => [key, value ? String(value) : null]));
    return counts.flatMap((count, index) => (count ? [{ by: labels, start: intervals[index] ?? 0, count }] : []));
  });
  const [first = 0, second = first + stepMs] = intervals;
  return {
    stepMs: second - first,
    cells,
    crowded: more || groups.length >= CROWDED.groups || groups.length * intervals.length >= CROWDED.points,
  };
}

/** Why a server gives no table at all. */
interface NoTable {
  refusal: string;
}

/** In minutes where the server allows it, else in hours. */
export async function readTable(
  api: SentryApi,
  endpoint: Endpoint,
  from: number,
  given?: Project[],
): Promise<Table | NoTable> {
  const projects = given ?? [await projectOf(api)];
  const server = api.setup.shared.one(`${api.orgKey} step ${endpoint.name}`, () => ({ stepMs: 0 }));
  const fits = (Date.now() - from) / MINUTE_MS < MOST_BUCKETS;
  if (server.stepMs > 0) return readAt(api, endpoint, projects, since(from), server.stepMs);
  let refusal: Refused | undefined;
  for (const stepMs of fits ? [MINUTE_MS, HOUR_MS] : [HOUR_MS]) {
    try {
      const table = await readAt(api, endpoint, projects, since(from), stepMs);
      server.stepMs ||= stepMs;
      return table;
    } catch (error) {
      if (!(error instanceof Refused) || error.status === 403) throw error;
      refusal = error;
    }
  }
  // A refusal of several projects at once says nothing about each of them.
  if (projects.length > 1) throw refusal;
  return { refusal: refusal?.message ?? '' };
}

/** This project's part of a table that another service may just have read. Only sessions keep their buckets by project. */
export async function sharedTable(
  api: SentryApi,
  endpoint: Endpoint,
  from: number,
  notBefore: number,
): Promise<{ began: number; table: Table | NoTable }> {
  const ask = async (projects: Project[]): Promise<{ from: number; table: Table | NoTable }> => {
    const params: Params = projects.length > 1 ? [['groupBy', 'project'], ...endpoint.params] : endpoint.params;
    return { from, table: await readTable(api, { ...endpoint, params }, from, projects) };
  };
  const { began, answer, project, isAlone } = await askInBatch(
    api,
    {
      name: endpoint.name,
      most: endpoint.name === 'sessions' ? PROJECTS_IN_A_TABLE : 1,
      ask,
      isCrowded: ({ table }) => 'cells' in table && table.crowded,
    },
    notBefore,
  );
  const { table } = answer;
  if (answer.from > from) return { began, table: await readTable(api, endpoint, from) };
  if (isAlone || !('cells' in table)) return { began, table };
  return { began, table: { ...table, cells: table.cells.filter(({ by }) => by.project === project.id) } };
}

/** Reads the recent end of a table again and again, and tells which buckets have changed. */
export class Tail {
  #reported = new Map<string, Bucket>();
  #readAt: number | null = null;

  from({ policy }: Poll): number {
    const settled = this.#readAt === null ? 0 : this.#readAt - LATEST_ARRIVAL_MS - policy.tracker.settleMs;
    return Math.max(sharedStart(policy), floorTo(settled, MINUTE_MS));
  }

  /** Adds the cells up by `keyOf`, which gives null for one to leave out. */
  changes({ cells }: Table, began: number, keyOf: (by: Cell['by']) => string | null): Bucket[] {
    const totals = new Map<string, number>();
    for (const { by, start, count } of cells) {
      const key = keyOf(by);
      if (key !== null) addTo(totals, `${start} ${key}`, count);
    }
    this.#readAt = began;
    const now = new Map(
      [...totals].map(([id, count]) => [
        id,
        { start: Number.parseInt(id, 10), key: id.slice(id.indexOf(' ') + 1), count },
      ]),
    );
    const changed = [...now]
      .filter(([id, { count }]) => this.#reported.get(id)?.count !== count)
      .map(([, bucket]) => bucket);
    this.#reported = now;
    return changed;
  }
}

const STEPS_MS = [MINUTE_MS, 10 * MINUTE_MS, HOUR_MS];
const SHARED_GRID_MS = 10 * MINUTE_MS;

/** A wider range that services with nearly the same window have in common, so that they can share an answer. */
export const sharedRange = ({ from, until }: Range): Range => ({
  from: floorTo(from, SHARED_GRID_MS),
  until: ceilTo(until, SHARED_GRID_MS),
});

/** In the shortest steps that the server gives whole. Null if it has no such table. */
export async function readFinest(
  api: SentryApi,
  endpoint: Endpoint,
  projects: Project[],
  range: Range,
): Promise<Table | null> {
  let table: Table | null = null;
  for (const stepMs of STEPS_MS.filter((ms) => ms === HOUR_MS || (range.until - range.from) / ms < MOST_BUCKETS)) {
    try {
      table = await readAt(api, endpoint, projects, range, stepMs);
      if (!table.crowded || projects.length > 1) break;
    } catch (error) {
      // A refusal of several projects at once says nothing about each of them.
      const isFinal = stepMs === HOUR_MS && projects.length > 1;
      if (!(error instanceof Refused) || error.status === 403 || isFinal) throw error;
    }
  }
  return table;
}

export const within = (table: Table, range: Range): Table => ({
  ...table,
  cells: table.cells.filter(({ start }) => overlaps({ from: start, until: start + table.stepMs }, range)),
});
