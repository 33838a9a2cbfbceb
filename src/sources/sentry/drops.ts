// What became of the project's error events. These statistics know no release and no environment.
import { fitsGlob } from '../../core/glob.js';
import type { ReadingOf } from '../../core/observations.js';
import { Gap, type Source } from '../source.js';
import type { Params, SentryApi } from './api.js';
import { activeFilters, keysOf, projectOf } from './project.js';
import { type Cell, type Endpoint, sharedTable, Tail } from './series.js';

export const OUTCOMES: Endpoint = {
  name: 'stats_v2',
  field: 'sum(quantity)',
  params: [
    ['category', 'error'],
    ['groupBy', 'outcome'],
    ['groupBy', 'reason'],
  ],
};

/** Anything that is not known to be deliberate is a loss. */
export function fateOf({ outcome, reason }: Cell['by']): string {
  if (outcome === 'accepted') return 'accepted';
  const deliberate =
    (outcome === 'client_discard' && (reason === 'before_send' || reason === 'event_processor')) ||
    (outcome === 'filtered' && reason !== 'release-version' && reason !== 'localhost') ||
    (outcome === 'invalid' && reason === 'duplicate');
  return `${deliberate ? 'deliberate' : 'lost'}/${outcome}/${reason ?? 'none'}`;
}

/** Settings that drop errors. The keys and filters only add to the statistics, so a failure to read them is no gap. */
export async function settingsOf(
  api: SentryApi,
  release: string,
): Promise<Pick<ReadingOf<'drops'>, 'standing' | 'notes'>> {
  const optional = <Value>(read: Promise<Value>): Promise<Value | null> =>
    read.catch((error) => (error instanceof Gap ? null : Promise.reject(error)));
  const [project, keys, filters] = await Promise.all([
    projectOf(api),
    optional(keysOf(api)),
    optional(activeFilters(api)),
  ]);
  const patterns = (project.options?.['filters:releases'] ?? '').split('\n').map((line) => line.trim());
  const filter = patterns.find((pattern) => fitsGlob(pattern.toLowerCase(), release.toLowerCase()));
  const limit = keys?.find(({ isActive, rateLimit }) => isActive && rateLimit)?.rateLimit;
  return {
    standing: [
      ...(filter
        ? [{ why: 'filtered/release-version', detail: `the project's release filter "${filter}" drops this release` }]
        : []),
      ...(keys?.length && !keys.some(({ isActive }) => isActive)
        ? [{ why: 'keys_disabled', detail: 'every key of the project is disabled' }]
        : []),
    ],
    notes: [
      ...(filters?.includes('localhost')
        ? ["The project's localhost filter is on: behind a proxy on the same host, it drops the app's errors"]
        : []),
      ...(limit ? [`A key of the project takes at most ${limit.count} events in ${limit.window}s`] : []),
    ],
  };
}

export function dropsSource(api: SentryApi): Source {
  const { org, project } = api.config;
  const tail = new Tail();
  const shown: Params = [
    ['project', project],
    ['field', OUTCOMES.field],
    ...OUTCOMES.params,
    ['statsPeriod', '2h'],
    ['interval', '1h'],
  ];
  let settings: Awaited<ReturnType<typeof settingsOf>> | undefined;
  return {
    id: 'sentry:drops',
    role: 'drops',
    name: `Sentry statistics of ${org}/${project}`,
    reproduce: api.reproduce(api.orgPath('stats_v2'), shown),
    async read(poll) {
      const [{ began, table }, found] = await Promise.all([
        sharedTable(api, OUTCOMES, tail.from(poll), poll.notBefore),
        settings ?? settingsOf(api, poll.policy.release),
      ]);
      settings = found;
      if (!table) return { kind: 'absent', detail: 'this Sentry has no statistics of dropped events' };
      return { kind: 'drops', began, stepMs: table.stepMs, buckets: tail.changes(table, began, fateOf), ...found };
    },
  };
}
