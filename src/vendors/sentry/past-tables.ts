// Sessions and drop statistics from before the window.
import { ceilTo, floorTo, HOUR_MS, MINUTE_MS } from '../../core/numbers.js';
import { overlaps, type Range } from '../../core/ranges.js';
import { Refused, type SentryApi } from './api.js';
import { askInBatch } from './batch.js';
import { OUTCOMES } from './drops.js';
import { term } from './events.js';
import { type Project, projectOf } from './project.js';
import { type Endpoint, MOST_BUCKETS, PROJECTS_IN_A_TABLE, readAt, type Table } from './series.js';
import { SESSIONS } from './sessions.js';

const STEPS_MS = [MINUTE_MS, 10 * MINUTE_MS, HOUR_MS];
const SHARED_GRID_MS = 10 * MINUTE_MS;

/** A wider range that services with nearly the same window have in common, so that they can share an answer. */
export const sharedRange = ({ from, until }: Range): Range => ({
  from: floorTo(from, SHARED_GRID_MS),
  until: ceilTo(until, SHARED_GRID_MS),
});

/** In the shortest steps that the server gives whole. Null if it has no such table. */
async function readFinest(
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

const within = (table: Table, range: Range): Table => ({
  ...table,
  cells: table.cells.filter(({ start }) => overlaps({ from: start, until: start + table.stepMs }, range)),
});

/** Of all releases in the environment. */
export async function pastSessions(api: SentryApi, environment: string, range: Range): Promise<Table | null> {
  const wide = sharedRange(range);
  const ask = (projects: Project[]): Promise<Table | null> => {
    const params: Endpoint['params'] = [...SESSIONS.params, ['query', term('environment', environment)]];
    if (projects.length > 1) params.unshift(['groupBy', 'project']);
    return readFinest(api, { ...SESSIONS, params }, projects, wide);
  };
  const name = `past sessions ${environment} ${wide.from} ${wide.until}`;
  const isCrowded = (table: Table | null): boolean => table?.crowded ?? false;
  const { answer, project, isAlone } = await askInBatch(
    api,
    { name, most: PROJECTS_IN_A_TABLE, ask, isCrowded },
    range.until,
  );
  if (!answer) return null;
  const cells = answer.cells.filter(
    ({ by }) => by.environment === environment && (isAlone || by.project === project.id),
  );
  return within({ ...answer, cells }, range);
}

/** Of the whole project. Sentry has no time buckets for several projects at once. */
export async function pastDrops(api: SentryApi, range: Range): Promise<Table | null> {
  const wide = sharedRange(range);
  const { value } = await api.setup.shared.recent(
    `${api.key} past drops ${wide.from} ${wide.until}`,
    range.until,
    async () => readFinest(api, OUTCOMES, [await projectOf(api)], wide),
  );
  return value && within(value, range);
}
