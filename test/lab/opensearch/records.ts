// What the tracker makes of stored records. The shapes other than ECS are written from their makers' mappings and manuals.
import { describe, expect, test } from 'vitest';
import { call } from '../../support/opensearch.js';
import { ago, countOf, ecs, failure, old, readErrors, worldWith } from './reading.js';

const OURS = { release: 'shop@2.0.0', environment: 'production' };
const RESOURCE = { 'service.name': 'shop', 'service.version': '2.0.0', 'deployment.environment.name': 'production' };
const EXCEPTION = { 'exception.type': 'TypeError', 'exception.message': 'no total' };
const prefixed = (prefix, values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [prefix + key.replaceAll('.', '@'), value]));

const SHAPES = {
  ECS: () => failure('no total'),
  'Data Prepper': () => ({
    ...{ time: ago(5), serviceName: 'shop', severityText: 'Error', severityNumber: 17, body: 'failed' },
    ...prefixed('resource.attributes.', RESOURCE),
    ...prefixed('log.attributes.', EXCEPTION),
  }),
  "the Collector's exporter for Elasticsearch": () => ({
    ...{ '@timestamp': ago(5), severity_number: 21, body: { text: 'failed' } },
    ...{ resource: { attributes: RESOURCE }, attributes: EXCEPTION },
  }),
  flattened: () => ({ timestamp: ago(5), severity_text: 'ERROR', ...RESOURCE, ...EXCEPTION }),
};

const KEYWORDS = {
  mappings: {
    dynamic_templates: [{ all: { match_mapping_type: 'string', mapping: { type: 'keyword' } } }],
    properties: { '@timestamp': { type: 'date_nanos' }, message: { type: 'match_only_text' } },
  },
};
const textOnly = (name) => ({ mappings: { properties: { [name]: { type: 'text' } } } });
const many = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const agesOf = ({ issues }) => Object.fromEntries(issues.map(({ title, age }) => [title, age]));
const windowNow = () => ({ windowStart: Date.now() - 20_000 });

export function describeRecords(server) {
  const read = (...args) => readErrors(server.url, ...args);

  describe('fields', () => {
    test.each(Object.keys(SHAPES))('are found in the shape of %s', async (shape) => {
      const seen = await read([SHAPES[shape]()]);
      expect(seen).toMatchObject({ tags: [{ ...OURS, errors: 1 }], issues: [{ title: 'TypeError: no total' }] });
      expect([countOf(seen), seen.incomplete]).toEqual([1, undefined]);
    });

    test('are found where shapes share an index, and indices map them differently', async () => {
      const [view, world] = [windowNow(), await worldWith(server.url)];
      await world.create(KEYWORDS, '-keywords');
      await world.create(textOnly('service.version'), '-other-app');
      await world.add([failure('no total')], '-keywords');
      await world.add([ecs({ service: { name: 'mailer' } })], '-other-app');
      await world.add([
        SHAPES.ECS(),
        SHAPES['Data Prepper'](),
        ecs({ level: 'error', service: { name: 'shop-admin' } }),
      ]);
      const seen = await (await world.source('opensearch:errors'))(view);
      expect(seen).toMatchObject({ stored: 3, tags: [{ ...OURS, errors: 3 }] });
      expect(countOf(seen, ({ from }) => from > view.windowStart && from < Date.now())).toBe(3);
    });

    test('are found in a data stream', async () => {
      const world = await worldWith(server.url);
      const template = { index_patterns: [world.index], data_stream: {}, template: KEYWORDS };
      await call(`${server.url}/_index_template/${world.index}`, 'PUT', template);
      await world.add([failure('no total')]);
      expect(countOf(await (await world.source('opensearch:errors'))())).toBe(1);
    });

    test('can be named', async () => {
      const fields = {
        time: 'at',
        service: 'app.keyword',
        version: 'build',
        level: 'lvl',
        message: 'text',
        environment: false,
      };
      const seen = await read([{ at: ago(5), app: 'shop', build: 'v2.0.0', lvl: 'Err', text: 'no total' }], { fields });
      expect(seen).toMatchObject({ tags: [{ ...OURS, errors: 1 }], issues: [{ title: 'no total' }] });
    });

    test.each([
      [{ index: 'absent-*' }, '.index'],
      [{ index: 'absent' }, '.index'],
      [{ index: 'lab-*,absent-*' }, '.index'],
      [{ service: 'shoop' }, '.service'],
      [{ service: 'Shop' }, '.service'],
      ...['time', 'service', 'version', 'environment', 'level', 'severity'].map((key) => [
        { fields: { [key]: 'absent' } },
        `.fields.${key}`,
      ]),
    ])('%j is a gap that names %s', async (section, key) => {
      const seen = await read([failure('no total')], section);
      expect(seen).toMatchObject({ kind: 'gap', reason: 'no_match', next: expect.stringContaining(key) });
    });

    test.each(['service.name', 'service.version', 'log.level'])('%s as text only is a gap', async (name) => {
      const world = await worldWith(server.url);
      await world.create(textOnly(name));
      await world.add([failure('no total')]);
      const seen = await (await world.source('opensearch:errors'))();
      expect(seen).toMatchObject({
        reason: 'misconfigured',
        detail: expect.stringContaining(`${name} is mapped as text`),
      });
    });

    test('a shard that is not there is a gap', async () => {
      const world = await worldWith(server.url);
      await world.add([ecs()]);
      await world.create(
        { settings: { 'index.routing.allocation.require._name': 'nobody' } },
        '-red?wait_for_active_shards=0',
      );
      const seen = await (await world.source('opensearch:errors'))();
      await call(`${server.url}/${world.index}-red`, 'DELETE');
      expect(seen).toMatchObject({ reason: 'partial', detail: expect.stringContaining('only 1 of 2 shards answered') });
    });
  });

  describe('levels', () => {
    test('count in any case', async () => {
      const levels = ['ERROR', 'Fatal', 'critical', 'SEVERE', '50', 'WARN', 'Information', '30'];
      const seen = await read(levels.map((level) => ecs({ level })));
      expect([seen.stored, countOf(seen), seen.incomplete]).toEqual([8, 5, undefined]);
    });

    test('that are not understood stop a pass, until the config says what they are', async () => {
      const records = () => [ecs(), ecs({ level: 'Audit' }), ecs({ level: '40' }), ecs({ level: null })];
      expect((await read(records())).incomplete).toMatch(
        /^records with no level, the level "40", the level "Audit" may be errors/,
      );
      const seen = await read(records(), { levels: { audit: 'ok', 40: 'error', none: 'ok' } });
      expect([countOf(seen), seen.incomplete, seen.notes[1]]).toEqual([
        1,
        undefined,
        expect.stringContaining('no level'),
      ]);
    });
  });

  describe('errors', () => {
    test('under another version, none or another environment are tags, and are not counted', async () => {
      const seen = await read([
        ecs(),
        failure('a', { version: '1.0.0', age: 3 }),
        failure('b', { version: null, age: 4 }),
        failure('c', { service: { environment: 'staging' } }),
      ]);
      expect(seen.tags.map(({ release, environment, errors }) => [release, environment, errors])).toEqual([
        ['shop@2.0.0', 'production', 0],
        ['1.0.0', 'production', 1],
        [null, 'production', 1],
        ['shop@2.0.0', 'staging', 1],
      ]);
      expect(countOf(seen)).toBe(0);
    });

    test('of a release whose name looks like a query are its own only', async () => {
      const release = '2.* OR "x":(*';
      const seen = await read([failure('a', { version: release }), failure('b')], {}, { release });
      expect([countOf(seen), seen.issues[0].title]).toEqual([1, 'TypeError: a']);
    });

    test('are known only if another release had them here before the window', async () => {
      const seen = await read([
        failure('order 17 timed out', old()),
        failure('staged', old({ service: { environment: 'staging' } })),
        failure('tried before', { age: 600 }),
        ...['order 42 timed out', 'staged', 'tried before'].map((message) => failure(message)),
      ]);
      expect(agesOf(seen)).toEqual({
        'TypeError: order 42 timed out': 'known',
        'TypeError: staged': 'new',
        'TypeError: tried before': 'new',
      });
    });

    test('have no kind under a wrong field for the message, and are still counted', async () => {
      const seen = await read([failure('a', old()), failure('b')], { fields: { message: 'absent' } });
      expect([countOf(seen, ({ issue }) => issue === null), seen.notes]).toEqual([
        1,
        [expect.stringContaining('.fields.message')],
      ]);
    });

    test('have no age where no other release has a record', async () => {
      const seen = await read([failure('no total')]);
      expect([agesOf(seen), seen.notes[0]]).toEqual([
        { 'TypeError: no total': 'unknown' },
        expect.stringMatching(/^No other/),
      ]);
    });

    test.each([
      ['searchable', {}, { 'TypeError: rare': 'known', 'TypeError: fresh': 'new' }],
      [
        'only stored',
        { type: 'object', enabled: false },
        { 'TypeError: rare': 'unknown', 'TypeError: fresh': 'unknown' },
      ],
    ])('are looked for in a long past whose messages are %s', async (_, mapping, ages) => {
      const [view, world] = [windowNow(), await worldWith(server.url)];
      await world.create({ mappings: { properties: { error: { type: 'object', ...mapping } } } });
      const own = [failure('rare'), failure('fresh')];
      await world.add([
        ...own,
        failure('rare', old({ age: 9000 })),
        ...many(2600, (n) => failure('usual', old({ age: 600 + n }))),
      ]);
      expect(agesOf(await (await world.source('opensearch:errors'))(view))).toEqual(ages);
    });

    test('are counted over many pages, and again only from one that arrives late', async () => {
      const [view, world] = [windowNow(), await worldWith(server.url)];
      const late = failure('late', { age: 17 });
      await world.add(many(1200, (n) => failure(`order ${n} failed`, { age: 1 + n / 100 })));
      const source = await world.source('opensearch:errors');
      const first = await source(view);
      expect([countOf(first), first.issues.length, first.incomplete]).toEqual([1200, 1, undefined]);
      expect((await source(view)).recount).toBeUndefined();
      await world.add([late]);
      const second = await source(view);
      expect([countOf(second), second.issues.length]).toEqual([1201, 1]);
    });

    test('that cannot all be read leave the count incomplete', async () => {
      const record = failure('at one instant');
      expect((await read(many(600, () => record))).incomplete).toBe('100 records of 600 could not be read');
    });

    test('are marked by the search that ignores them, and a broken search asks a question', async () => {
      const records = () => [failure('connection reset'), failure('password reset'), failure('no total')];
      const search = 'error.message:(connection reset)';
      const seen = await read(records(), {}, { errors: { ignoreQueries: ['absent:x', search] } });
      expect([countOf(seen), countOf(seen, ({ ignoredBy }) => ignoredBy === search)]).toEqual([3, 1]);
      expect(await read(records(), {}, { errors: { ignoreQueries: ['a:('] } })).toMatchObject({
        reason: 'misconfigured',
        question: expect.stringContaining('"a:("'),
      });
    });
  });

  test.each([
    ['steady records that stop are a gap', 60, {}, /^the service logged steadily until/],
    ['a quiet app is none', 3, {}, /^$/],
    ['it can be accepted', 60, { acceptLoss: ['silence'] }, /^$/],
  ])('silence: %s', async (_, seconds, tracker, expected) => {
    const [now, world] = [Date.now(), await worldWith(server.url, {}, { tracker })];
    await world.add(many(seconds, (n) => ecs({ age: 40 + n })));
    const source = await world.source('opensearch:errors');
    const view = { windowStart: now - 120_000, live: now - 110_000 };
    expect((await source({ ...view, lastRequestAt: now })).incomplete ?? '').toMatch(expected);
    expect((await source({ ...view, lastRequestAt: now - 38_000 })).incomplete).toBeUndefined();
  });

  test("the baseline has the other releases' errors, less those that are ignored", async () => {
    const [{ id }] = (await read([failure('noise 1')])).issues;
    const errors = { ignoreIssues: [id.toLowerCase()], ignoreQueries: ['error.message:bot'] };
    const world = await worldWith(server.url, {}, { errors });
    const source = await world.source('opensearch:baseline');
    const attempt = failure('real', { age: 300 });
    const past = { needsBaseline: true, baselineEnd: Date.now() - 20_000 };
    await world.add([attempt]);
    expect((await (await world.source('opensearch:baseline'))(past)).kind).toBe('absent');
    await world.add(['real', 'real', 'noise 2', 'a bot'].map((message) => failure(message, old())));
    const seen = await source(past);
    const at = Date.parse(attempt['@timestamp']);
    expect(seen).toMatchObject({ origin: 'tracker', releases: ['1.0.0'], attempts: [{ from: at, until: at + 1 }] });
    expect(seen.series.filter((step) => step.errors > 0)).toMatchObject([{ requests: 0, errors: 2 }]);
  });
}
