// What the token may read, and what the project has received in the last hour.
import { z } from 'zod';
import { addTo, HOUR_MS, MINUTE_MS, sumOf } from '../core/numbers.js';
import type { Tag } from '../core/observations.js';
import { list, number } from '../core/words.js';
import { nearest } from '../nearest.js';
import { ifAvailable, type Params, SCOPES, SentryApi } from '../sources/sentry/api.js';
import { dsnOf } from '../sources/sentry/canary.js';
import { fateOf, OUTCOMES, settingsOf } from '../sources/sentry/drops.js';
import { readEventTags } from '../sources/sentry/errors.js';
import { projectOf, projectPath } from '../sources/sentry/project.js';
import { type Cell, readTable } from '../sources/sentry/series.js';
import { SESSIONS, tagOf } from '../sources/sentry/sessions.js';
import { readTraceTags } from '../sources/sentry/traces.js';
import { Gap, type Setup } from '../sources/source.js';
import { type Diagnosis, type Load, orFailure } from './diagnosis.js';

const TOPIC = 'tracker';
const PRESENT_MS = 10 * MINUTE_MS;

export interface TrackerState {
  lines: Diagnosis[];
  /** The running release's sessions and error events. */
  load?: Load;
}

/** Each scope is tried by itself, so that all missing ones are named at once. */
async function checkScopes(api: SentryApi): Promise<Diagnosis[]> {
  const project = await ifAvailable(projectOf(api), [403]);
  const lastHour: Params = [
    ['project', project?.id ?? '-1'],
    ['statsPeriod', '1h'],
  ];
  const allows = async (endpoint: string, params: Params): Promise<boolean> =>
    (await ifAvailable(api.get(api.orgPath(endpoint), [...lastHour, ...params], z.unknown()), [403]).catch((error) =>
      error instanceof Gap && !error.report.question ? true : Promise.reject(error),
    )) !== null;
  const [events, issues] = await Promise.all([
    allows('events', [
      ['dataset', 'errors'],
      ['field', 'count()'],
    ]),
    allows('issues', [['limit', '1']]),
  ]);
  const missing = Object.entries({ 'org:read': events, 'project:read': project, 'event:read': issues }).filter(
    ([, has]) => !has,
  );
  if (missing.length === 0)
    return [{ level: 'ok', topic: TOPIC, text: `the token has ${SCOPES} on ${api.config.org}/${project?.slug}` }];
  const next = `Create an internal integration with ${SCOPES}, and put its token in SENTRY_AUTH_TOKEN. The organization token that CI uses for source maps cannot read events.`;
  return [{ level: 'FAIL', topic: TOPIC, text: `the token lacks ${missing.map(([scope]) => scope).join(', ')}`, next }];
}

async function checkEnvironment(api: SentryApi): Promise<Diagnosis[]> {
  const { environment } = api.config;
  const path = `${projectPath(api, (await projectOf(api)).slug)}environments/`;
  const names = (await api.get(path, [['visibility', 'all']], z.array(z.object({ name: z.string() })))).body.map(
    ({ name }) => name,
  );
  if (names.includes(environment))
    return [{ level: 'ok', topic: TOPIC, text: `the environment ${environment} exists` }];
  const close = nearest(environment, names) ?? names.find((name) => name.slice(0, 4) === environment.slice(0, 4));
  const next = `${close ? `Did you mean ${close}? ` : ''}Set tracker.sentry.environment. A new environment exists once the app has sent something.`;
  return [
    {
      level: 'FAIL',
      topic: TOPIC,
      text: `the project has no environment ${environment}; it has: ${list(names, 8) || 'none'}`,
      next,
    },
  ];
}

async function checkDrops(api: SentryApi, from: number): Promise<Diagnosis[]> {
  const [table, { standing, notes }] = await Promise.all([
    readTable(api, OUTCOMES, from),
    settingsOf(api, api.setup.config.release),
  ]);
  const warn = (text: string, next?: string): Diagnosis => ({ level: 'warn', topic: TOPIC, text, next });
  if (!table)
    return [
      warn(
        'this Sentry has no statistics of dropped events',
        'Runs stay unproven until tracker.acceptLoss has no_statistics.',
      ),
    ];
  const fates = new Map<string, number>();
  for (const { by, count } of table.cells) addTo(fates, fateOf(by), count);
  const named = (fate: string): string =>
    list(
      [...fates]
        .filter(([key]) => key.startsWith(fate))
        .map(([key, count]) => `${number(count)} ${key.slice(fate.length)}`),
    );
  const [lost, deliberate] = [named('lost/'), named('deliberate/')];
  return [
    lost
      ? warn(
          `errors were dropped in the last hour: ${lost}`,
          'A loss during a run leaves it unproven. Lift the cause, or name it in tracker.acceptLoss.',
        )
      : {
          level: 'ok',
          topic: TOPIC,
          text: `no error was lost in the last hour${deliberate && ` (dropped on purpose: ${deliberate})`}`,
        },
    ...[...standing.map(({ detail }) => detail), ...notes].map((text) => warn(text)),
  ];
}

async function checkCanary(api: SentryApi): Promise<Diagnosis[]> {
  if (api.setup.config.tracker.canary && (await dsnOf(api)))
    return [{ level: 'ok', topic: TOPIC, text: 'there is a DSN for the canary' }];
  return [
    {
      level: 'warn',
      topic: TOPIC,
      text: 'no canary will be sent, so ingestion will be assumed',
      next: 'Set SENTRY_DSN, and leave tracker.canary on.',
    },
  ];
}

async function checkArrivals(api: SentryApi, from: number, state: TrackerState): Promise<Diagnosis[]> {
  const [events, table, spans, logs] = await Promise.all([
    readEventTags(api, from),
    readTable(api, SESSIONS, from),
    readTraceTags(api, 'span', from),
    readTraceTags(api, 'log', from),
  ]);
  const isHere = (tag: Pick<Tag, 'environment'>): boolean => tag.environment === api.config.environment;
  const cells = table?.cells.filter(({ by }) => isHere(tagOf(by))) ?? [];
  const steady = [
    ...cells.map(({ by, start }) => ({ ...tagOf(by), lastAt: start })),
    ...(spans ?? []),
    ...(logs ?? []),
  ].filter(isHere);
  const tags = [steady, events.tags.filter(isHere)].flatMap((group) => group.toSorted((a, b) => b.lastAt - a.lastAt));
  const running = tags[0]?.release;
  const total = (keep: (cell: Cell) => boolean): number => sumOf(cells.filter(keep), ({ count }) => count);
  const recent = cells.filter(({ start }) => start + (table?.stepMs ?? 0) > Date.now() - PRESENT_MS);
  const minutes = Math.max(1, (Date.now() - Math.min(...recent.map(({ start }) => start))) / MINUTE_MS);
  state.load = {
    perMinute: table ? sumOf(recent, ({ count }) => count) / minutes : undefined,
    requests: total(({ by }) => by.release === running),
    errors: events.tags.find((tag) => isHere(tag) && tag.release === running)?.errors ?? 0,
  };
  const releases = [...new Set(tags.map(({ release }) => release ?? 'no release'))];
  const text =
    releases.length > 0
      ? `releases that arrived in the last hour: ${list(releases, 5)}`
      : 'no release has arrived in the last hour';
  if (steady.length > 0) return [{ level: 'ok', topic: TOPIC, text }];
  return [
    {
      level: 'warn',
      topic: TOPIC,
      text: `${text}; the app sends no sessions, spans or logs`,
      next: 'A healthy release will have nothing to carry its tag. Call prodproof/beacon at start-up.',
    },
  ];
}

export async function examineSentry(setup: Setup): Promise<TrackerState> {
  const api = new SentryApi(setup);
  const state: TrackerState = { lines: await orFailure(TOPIC, 'Sentry', () => checkScopes(api)) };
  if (state.lines.some(({ level, text }) => level === 'FAIL' && !text.endsWith('lacks event:read'))) return state;
  const from = Date.now() - HOUR_MS;
  const checks = [
    () => checkEnvironment(api),
    () => checkArrivals(api, from, state),
    () => checkDrops(api, from),
    () => checkCanary(api),
  ];
  state.lines.push(...(await Promise.all(checks.map((check) => orFailure(TOPIC, 'Sentry', check)))).flat());
  return state;
}
