// This tracker's part of `doctor`. It sends no test event.
import { z } from 'zod';
import { HOUR_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { type Range, since } from '../../core/ranges.js';
import { duration, list, plural } from '../../core/words.js';
import { type Diagnosis, failure, orFailure, risk } from '../../kit/diagnosis.js';
import { byNearness } from '../../kit/nearest.js';
import { shown } from '../../kit/net/agents.js';
import type { Setup } from '../../kit/source.js';
import type { TrackerState } from '../../kit/vendor.js';
import { SearchApi } from './api.js';
import { endpointOf, NO_WAY_IN } from './canary.js';
import { type OpenSearchConfig, SECTION } from './config.js';
import { unknownLevels } from './errors.js';
import { namesOf, textIn } from './fields.js';
import { countGroups, type Group, isError, isHere, totalOf } from './groups.js';
import { checkFields, layoutsIn, stampedIn } from './layouts.js';
import { checkSearch, type Records, readRecords } from './records.js';

const topic = 'tracker';
/** A quiet app may have logged nothing since it started. */
const LOOKBACK_MS = 24 * HOUR_MS;
const SAMPLE_SIZE = 500;

const sampleShape = z.object({ hits: z.object({ hits: z.array(z.object({ _source: z.unknown().optional() })) }) });
const ok = (text: string): Diagnosis => ({ level: 'ok', topic, text });
const distinct = (names: string[]): string[] => [...new Set(names)];

/** Says which of the keys is wrong when nothing is found. */
async function explainNoRecords(api: SearchApi, range: Range): Promise<Diagnosis> {
  const { config } = api;
  const names = namesOf(config, 'service');
  const body = { size: SAMPLE_SIZE, query: stampedIn(config, range), _source: names };
  const { hits } = (await api.search(body, sampleShape, api.setup.shared.signal)).hits;
  const services = byNearness(
    config.service,
    distinct(hits.map(({ _source }) => textIn(_source, names)).filter(Boolean)),
  );
  const next =
    services.length > 0
      ? `Correct ${SECTION}.service. Among those that are there: ${list(services, 10)}.`
      : hits.length > 0
        ? `Its records name no service in ${list(names, 2)}. Name the field in ${SECTION}.fields.service.`
        : `It has no record at all of that time. Check that logs arrive, ${SECTION}.index and ${SECTION}.fields.time.`;
  return failure(topic, api.name, { detail: `no record in the last ${duration(LOOKBACK_MS)}`, next });
}

function describeArrivals({ config }: SearchApi, groups: Group[], here: Group[]): Diagnosis[] {
  const [newest] = here;
  if (!newest) {
    const found = distinct(groups.map(({ environment }) => environment ?? 'none'));
    const detail = `no record has the environment "${config.environment}", only: ${list(found, 10)}`;
    return [failure(topic, config.service, { detail, next: `Correct ${SECTION}.environment, or the app's.` })];
  }
  const versions = distinct(here.flatMap(({ version }) => version ?? []));
  const unknown = unknownLevels(here.filter(({ version }) => version === versions[0]));
  const unnamed = totalOf(here.filter((group) => isError(group) && group.version === null));
  const age = duration(Date.now() - newest.lastAt);
  return [
    versions.length > 0
      ? ok(`versions in ${config.environment}: ${list(versions, 5)}; the newest record is ${age} old`)
      : risk(
          topic,
          'no record names its version',
          `Have the app log service.version, or set ${SECTION}.fields.version.`,
        ),
    ...(unknown ? [risk(topic, unknown)] : []),
    ...(unnamed > 0
      ? [
          risk(
            topic,
            `${plural(unnamed, 'error')} had no version`,
            'Have every process of the service log service.version.',
          ),
        ]
      : []),
  ];
}

/** Also tries the search that only a bad release needs. */
async function describeErrors(api: SearchApi, groups: Group[], range: Range): Promise<Diagnosis[]> {
  const records: Records = new Map();
  const { total } = await readRecords(api, { groups, range, most: 1 }, records, api.setup.shared.signal);
  if (total === 0) return [];
  const kinds = new Map([...records.values()].flatMap(({ kind }) => (kind ? [[kind.id, kind.title] as const] : [])));
  if (kinds.size === 0)
    return [risk(topic, 'the errors have no message', `Name its field in ${SECTION}.fields.message.`)];
  const named = [...kinds].map(([id, title]) => `${id} (${title})`);
  return [ok(`${plural(total, 'error')} in the last ${duration(LOOKBACK_MS)}, most recently ${list(named)}`)];
}

async function examineRecords(api: SearchApi, policy: Policy): Promise<Diagnosis[]> {
  const [range, { signal }] = [since(Date.now() - LOOKBACK_MS), api.setup.shared];
  const layouts = await layoutsIn(api, range, signal);
  const groups = (await countGroups(api, { layouts, range }, signal)).sort((a, b) => b.lastAt - a.lastAt);
  const [newest] = groups;
  if (!newest) return [await explainNoRecords(api, range)];
  checkFields(api.config, layouts);
  for (const search of policy.errors.ignoreQueries) await checkSearch(api, search, newest.layout.scope, signal);
  const here = groups.filter((group) => isHere(policy, group));
  const fields = Object.values(newest.layout.fields).flat();
  return [
    ok(
      `${api.name}: ${plural(totalOf(groups), 'record')} in the last ${duration(LOOKBACK_MS)}, read by ${fields.join(', ')}`,
    ),
    ...describeArrivals(api, groups, here),
    ...(await describeErrors(api, here.filter(isError), range)),
  ];
}

function describeTestEvent({ otlp }: OpenSearchConfig, { config }: Setup): Diagnosis {
  if (otlp && config.tracker.canary) return ok(`a run will send its test event to ${shown(endpointOf(otlp).href)}`);
  return {
    level: 'warn',
    topic,
    text: `a run will assume that logs arrive within tracker.settle: ${config.tracker.canary ? NO_WAY_IN : 'tracker.canary is false'}`,
    ...(!otlp && { next: `If the app sends its logs by OTLP, set ${SECTION}.otlp.url to the same receiver.` }),
  };
}

export async function examine(config: OpenSearchConfig, setup: Setup, policy: Policy): Promise<TrackerState> {
  const api = new SearchApi(config, setup);
  return {
    lines: [...(await orFailure(topic, api.name, () => examineRecords(api, policy))), describeTestEvent(config, setup)],
  };
}
