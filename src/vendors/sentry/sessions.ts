// Sessions by release and status: during the run, and before it.

import type { Tag } from '../../core/observations.js';
import type { Range } from '../../core/ranges.js';
import { isOurs } from '../../core/releases.js';
import { Gap, type Source } from '../../kit/source.js';
import type { SentryApi } from './api.js';
import { askInBatch, type Project } from './projects.js';
import { mostTelling, term } from './search.js';
import {
  type Cell,
  type Endpoint,
  PROJECTS_IN_A_TABLE,
  readFinest,
  readTable,
  reproduceTable,
  sharedRange,
  sharedTable,
  type Table,
  Tail,
  within,
} from './series.js';

export const SESSIONS: Endpoint = {
  name: 'sessions',
  field: 'sum(session)',
  params: [
    ['groupBy', 'release'],
    ['groupBy', 'environment'],
    ['groupBy', 'session.status'],
  ],
};

export const sessionsOf = (release: string): Endpoint => ({
  ...SESSIONS,
  params: [...SESSIONS.params, ['query', term('release', release)]],
});

export const tagOf = ({ release = null, environment = null }: Cell['by']): Omit<Tag, 'lastAt'> => ({
  release,
  environment,
});

export function sessionsSource(api: SentryApi): Source {
  const { org, project } = api.config;
  const [own, all] = [new Tail(), new Tail()];
  const tags = new Map<string, Tag>();
  let isFirst = true;

  return {
    id: 'sentry:sessions',
    role: 'sessions',
    name: `Sentry sessions of ${org}/${project}`,
    reproduce: reproduceTable(api, SESSIONS, '1h'),
    async read(poll) {
      const { policy } = poll;
      const from = own.from(poll);
      const { began, table } = await sharedTable(api, SESSIONS, from, poll.notBefore);
      if ('refusal' in table) return { kind: 'absent', detail: `this Sentry has no sessions (${table.refusal})` };
      const ours = table.crowded ? await readTable(api, sessionsOf(policy.release), from) : table;
      if ('refusal' in ours) throw new Gap('partial', `the sessions of one release were refused: ${ours.refusal}`);

      // A bucket that grew was added to just now; one from the first read only says that it was after its start.
      for (const { key, start } of all.changes(table, began, (by) => JSON.stringify(tagOf(by)))) {
        const lastAt = isFirst ? start : Math.min(began, start + table.stepMs);
        tags.set(key, { ...JSON.parse(key), lastAt: Math.max(lastAt, tags.get(key)?.lastAt ?? 0) });
      }
      isFirst = false;
      const buckets = own.changes(ours, began, (by) =>
        isOurs(policy, tagOf(by)) ? (by['session.status'] === 'healthy' ? 'healthy' : 'bad') : null,
      );
      const telling = mostTelling([...tags.values()], (tag) => Number(tag.release === policy.release));
      return { kind: 'sessions', began, stepMs: ours.stepMs, buckets, tags: telling };
    },
  };
}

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
