// Counts the service's records by version, environment and level. Composite aggregations are exact, and are read to their end.
import { z } from 'zod';
import { getOrCreate, sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import type { Range } from '../../core/ranges.js';
import { releasesBefore } from '../../core/releases.js';
import { number } from '../../core/words.js';
import { Gap } from '../../kit/source.js';
import { allOf, anyOf, during, exists, noneOf, type Query, type SearchApi } from './api.js';
import { SECTION } from './config.js';
import { isTestEvent, type Meaning, meaningOf, nameOf, TEST_VERSION } from './fields.js';
import type { Layout } from './layouts.js';

const PAGE_SIZE = 1000;
const MOST_GROUPS = 20_000;
const PARTS = ['version', 'environment', 'level', 'severity'] as const;

const value = z.union([z.string(), z.number(), z.null()]);
const key = z.record(z.string(), value);
const time = z.object({ value: z.number() });
const pageShape = z.object({
  aggregations: z.object({
    groups: z.object({
      after_key: key.optional(),
      buckets: z.array(z.object({ key, doc_count: z.number(), first: time, last: time })),
    }),
  }),
});
type Bucket = z.output<typeof pageShape>['aggregations']['groups']['buckets'][number];

export interface Group {
  layout: Layout;
  /** What its records have in each field. */
  values: Map<string, z.output<typeof value>>;
  version: string | null;
  environment: string | null;
  level: string;
  meaning: Meaning;
  count: number;
  firstAt: number;
  lastAt: number;
}

interface GroupSearch {
  layouts: Layout[];
  range: Range;
  /** Also by time, in steps of this length. */
  stepMs?: number;
  /** Records to leave out. */
  without?: Query[];
}

const fieldsOf = ({ fields }: Layout): string[] => [...new Set(PARTS.flatMap((part) => fields[part]))];

function groupOf({ config }: SearchApi, layout: Layout, bucket: Bucket): Group {
  const values = new Map(fieldsOf(layout).map((name, position) => [name, bucket.key[`f${position}`] ?? null]));
  const [version = null, environment = null, level = null, severity = null] = PARTS.map((part) =>
    layout.fields[part].map((name) => String(values.get(name) ?? '')).find(Boolean),
  );
  return {
    ...{ layout, values, version },
    environment: config.fields?.environment === false ? config.environment : environment,
    level: nameOf(level, severity),
    meaning: meaningOf(config, level, severity),
    count: bucket.doc_count,
    firstAt: Math.floor(bucket.first.value),
    lastAt: Math.floor(bucket.last.value),
  };
}

async function groupsOf(api: SearchApi, layout: Layout, search: GroupSearch, signal: AbortSignal): Promise<Group[]> {
  const { range, stepMs, without = [] } = search;
  const field = layout.time;
  const sources = [
    // One source is always there, as an index may have none of the other fields.
    { step: { date_histogram: { field, fixed_interval: stepMs ? `${stepMs}ms` : '36500d' } } },
    ...fieldsOf(layout).map((name, position) => ({
      [`f${position}`]: { terms: { field: name, missing_bucket: true } },
    })),
  ];
  const query = allOf(layout.scope, during(field, range), noneOf(isTestEvent(api.config), ...without));
  const times = { first: { min: { field } }, last: { max: { field } } };
  const groups: Group[] = [];
  for (let after: object | undefined; groups.length < MOST_GROUPS; ) {
    const aggs = { groups: { composite: { size: PAGE_SIZE, sources, after }, aggs: times } };
    const page = (await api.search({ size: 0, query, aggs }, pageShape, signal)).aggregations.groups;
    groups.push(...page.buckets.map((bucket) => groupOf(api, layout, bucket)));
    if (page.buckets.length < PAGE_SIZE) return groups.filter(({ version }) => version !== TEST_VERSION);
    after = page.after_key;
  }
  throw new Gap(
    'too_large',
    `the records have over ${number(MOST_GROUPS)} combinations of version, environment and level`,
    {
      next: `Check that ${SECTION}.fields names the right fields.`,
    },
  );
}

export const countGroups = async (api: SearchApi, search: GroupSearch, signal: AbortSignal): Promise<Group[]> =>
  (await Promise.all(search.layouts.map((layout) => groupsOf(api, layout, search, signal)))).flat();

export const totalOf = (groups: Group[]): number => sumOf(groups, ({ count }) => count);

export const isError = ({ meaning }: Group): boolean => meaning === 'error';

export const isHere = ({ tracker }: Policy, { environment }: Group): boolean => environment === tracker.environment;

/** The groups that make the baseline. */
export function ofReleasesBefore(policy: Policy, groups: Group[]): Group[] {
  const here = groups.filter((group) => isHere(policy, group));
  const versions = new Set(
    releasesBefore(
      policy,
      here.map(({ version }) => version),
    ),
  );
  return here.filter(({ version }) => versions.has(version));
}

/** For each layout, a query for the records of these groups. Versions share a clause, since a query may have only so many. */
export function queriesFor(groups: Group[]): Map<Layout, Query> {
  const byLayout = new Map<Layout, Map<string, Group[]>>();
  for (const group of groups) {
    const { layout, values } = group;
    const rest = [...values].map(([name, one]) =>
      layout.fields.version.includes(name) ? [one === null, one === ''] : one,
    );
    const alike = getOrCreate(byLayout, layout, () => new Map<string, Group[]>());
    getOrCreate(alike, JSON.stringify(rest), (): Group[] => []).push(group);
  }
  const clauseOf = (name: string, alike: Group[]): Query => {
    const values = [...new Set(alike.flatMap((group) => group.values.get(name) ?? []))];
    return values.length > 0 ? { terms: { [name]: values } } : noneOf(exists(name));
  };
  return new Map(
    [...byLayout].map(([layout, sets]) => {
      const each = [...sets.values()].map((alike) => allOf(...fieldsOf(layout).map((name) => clauseOf(name, alike))));
      return [layout, allOf(layout.scope, anyOf(...each))];
    }),
  );
}
