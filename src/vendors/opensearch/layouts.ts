// Finds the indices with this service's records, and how each maps their fields. A wrong field answers with zero hits, so none is guessed.
import { z } from 'zod';
import { getOrCreate } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { iso, list } from '../../core/words.js';
import { Gap } from '../../kit/source.js';
import {
  allOf,
  anyOf,
  type Capabilities,
  during,
  exists,
  hasWords,
  noneOf,
  type Query,
  type SearchApi,
} from './api.js';
import { type OpenSearchConfig, SECTION } from './config.js';
import { namesOf, type Part } from './fields.js';

const MOST_INDICES = 500;

const KEYWORD = /^(keyword|constant_keyword|wildcard|version)$/;
const KEYWORD_OR_NUMBER = /^(keyword|constant_keyword|wildcard|byte|short|integer|long|float|double)$/;
const NOT_A_VALUE = /^(unmapped|object|nested|passthrough)$/;

/** The parts that are filtered and counted by, with the types that allow it. */
const TYPES = {
  time: /^date(_nanos)?$/,
  service: KEYWORD,
  version: KEYWORD_OR_NUMBER,
  environment: KEYWORD,
  level: KEYWORD_OR_NUMBER,
  severity: KEYWORD_OR_NUMBER,
};

type Counted = keyof typeof TYPES;
const COUNTED = Object.keys(TYPES) as Counted[];

/** Records that one search can read: their indices map the fields alike, and they keep their time in the same one. */
export interface Layout {
  indices: string[];
  fields: Record<Counted, string[]>;
  time: string;
  /** Matches this service's records among them. */
  scope: Query;
}

const indicesShape = z.object({
  aggregations: z.object({
    indices: z.object({ sum_other_doc_count: z.number(), buckets: z.array(z.object({ key: z.string() })) }),
  }),
});

const nameField = (part: Part): string => `Name the field in ${SECTION}.fields.${part}.`;

export const noRecords = ({ service }: OpenSearchConfig, { from }: Range): Gap =>
  new Gap('no_match', `there is no record of the service "${service}" since ${iso(from)}`, {
    next: `Check that the app's logs arrive, and ${SECTION}.index, .service, .fields.service and .fields.time. prodproof doctor lists the services that are there.`,
  });

/** Needs no mapping, and may match more than this service's records. */
export const mentionsService = (config: OpenSearchConfig): Query =>
  hasWords(namesOf(config, 'service'), config.service);

export const stampedIn = (config: OpenSearchConfig, range: Range): Query =>
  anyOf(...namesOf(config, 'time').map((name) => during(name, range)));

async function indicesWithRecords(api: SearchApi, range: Range, signal: AbortSignal): Promise<string[]> {
  const query = allOf(mentionsService(api.config), stampedIn(api.config, range));
  const aggs = { indices: { terms: { field: '_index', size: MOST_INDICES } } };
  const { indices } = (await api.search({ size: 0, query, aggs }, indicesShape, signal)).aggregations;
  if (indices.sum_other_doc_count === 0) return indices.buckets.map(({ key }) => key).sort();
  throw new Gap('too_large', `the records are in more than ${MOST_INDICES} indices`, {
    next: `Narrow ${SECTION}.index.`,
  });
}

function mappingOf({ fields }: Capabilities, index: string, name: string): { type: string; aggregatable: boolean } {
  const [type = 'unmapped', found] =
    Object.entries(fields[name] ?? {}).find(([, { indices }]) => indices?.includes(index) ?? true) ?? [];
  const unable = found?.non_aggregatable_indices;
  return { type, aggregatable: unable ? !unable.includes(index) : (found?.aggregatable ?? false) };
}

function fieldsFor(part: Counted, config: OpenSearchConfig, capabilities: Capabilities, index: string): string[] {
  const isUsable = (name: string): boolean => {
    const { type, aggregatable } = mappingOf(capabilities, index, name);
    return aggregatable && TYPES[part].test(type);
  };
  const mapped = namesOf(config, part)
    .map((name) => ({
      name,
      ...mappingOf(capabilities, index, name),
      usable: [name, `${name}.keyword`].find(isUsable),
    }))
    .filter(({ type }) => !NOT_A_VALUE.test(type));
  const usable = mapped.flatMap(({ usable }) => usable ?? []);
  const unusable = mapped.find(({ usable }) => !usable);
  // A record whose service cannot be read would be left out unseen. One without a version or level is reported as such.
  if (unusable && (usable.length === 0 || part === 'service')) {
    throw new Gap(
      'misconfigured',
      `${unusable.name} is mapped as ${unusable.type} in ${index}, and cannot be counted by`,
      {
        next: `Map it as a ${part === 'time' ? 'date' : 'keyword'}, or name another field in ${SECTION}.fields.${part}.`,
      },
    );
  }
  if (usable.length > 0 || (part !== 'time' && part !== 'service')) return usable;
  throw new Gap('no_match', `${index} maps no field for the ${part}`, { next: nameField(part) });
}

/** Empty if the service has no record in `range`. A new index or field can appear at any time, so ask before each read. */
export async function layoutsIn(api: SearchApi, range: Range, signal: AbortSignal): Promise<Layout[]> {
  const { config } = api;
  const all = await indicesWithRecords(api, range, signal);
  if (all.length === 0) return [];
  const names = COUNTED.flatMap((part) => namesOf(config, part)).flatMap((name) => [name, `${name}.keyword`]);
  const capabilities = await api.capabilities(names, all, signal);
  const alike = new Map<string, Pick<Layout, 'indices' | 'fields'>>();
  for (const index of all) {
    const entries = COUNTED.map((part) => [part, fieldsFor(part, config, capabilities, index)] as const);
    const types = entries.flatMap(([, used]) => used).map((name) => mappingOf(capabilities, index, name).type);
    const fields = Object.fromEntries(entries) as Layout['fields'];
    getOrCreate(alike, JSON.stringify([fields, types]), () => ({ indices: [], fields })).indices.push(index);
  }
  return [...alike.values()].flatMap(({ indices, fields }) =>
    fields.time.map((time, position) => {
      const service = anyOf(...fields.service.map((name) => ({ term: { [name]: config.service } })));
      const earlier = fields.time.slice(0, position).map(exists);
      return { indices, fields, time, scope: allOf({ terms: { _index: indices } }, service, noneOf(...earlier)) };
    }),
  );
}

/** Throws if no index has a field that a verdict needs. */
export function checkFields(config: OpenSearchConfig, layouts: Layout[]): void {
  const lacks = (part: Counted): boolean => layouts.every(({ fields }) => fields[part].length === 0);
  const isNamed = (part: Counted): boolean => typeof config.fields?.[part] === 'string';
  const missing = COUNTED.find((part) => {
    if (!lacks(part) || isNamed(part)) return lacks(part);
    return part === 'level' ? lacks('severity') : part !== 'severity' && namesOf(config, part).length > 0;
  });
  if (!missing) return;
  const orNone = missing === 'environment' ? ' Set it to false if these indices hold only one environment.' : '';
  throw new Gap('no_match', `the records have no ${missing}: looked for ${list(namesOf(config, missing), 2)}`, {
    next: `${nameField(missing)}${orNone} Or have the app log it.`,
  });
}
