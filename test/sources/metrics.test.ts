import fc from 'fast-check';
import { Counter, Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { Gap } from '../../src/kit/source.js';
import { parsePage } from '../../src/vendors/metrics/exposition.js';
import { criterion, expectOutcome, Production, totalOf } from '../support/production.js';
import { scraping } from '../support/scraping.js';

const NAME = 'http_requests_total';
const good = (value, labels = 'path="/a",code="200"') => `${NAME}{${labels}} ${value}\n`;

test('the parser reads back what prom-client writes', async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.string({ unit: fc.constantFrom(...'a"\\n\n{},= #é'), maxLength: 12 }),
      fc.nat(),
      async (path, value) => {
        const registry = new Registry();
        new Counter({ name: NAME, help: path || 'x', labelNames: ['path', 'code'], registers: [registry] }).inc(
          { path, code: 200 },
          value,
        );
        expect(
          parsePage(await registry.metrics(), [NAME])
            .samples.get(NAME)
            .list(),
        ).toMatchObject([{ labels: { path, code: '200' }, value }]);
      },
    ),
  );
});

test('any text gives samples or a gap', () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(NAME, ...'a{}"\\=, 1\n#') }), (text) => {
      try {
        return parsePage(text, [NAME]).samples.has(NAME);
      } catch (error) {
        return error instanceof Gap;
      }
    }),
    { numRuns: 2000 },
  );
});

test('CRLF, timestamps, exemplars, exponents and a trailing comma', () => {
  const page = `# HELP x y\r\n\r\n${NAME}{code="200",} 1.5e2 1798197548438\r\n${NAME}{code="500"} 2 # {trace_id="a"} 1\r\n${NAME}_created 5\r\n# EOF`;
  expect(
    parsePage(page, [NAME])
      .samples.get(NAME)
      .list()
      .map(({ value }) => value),
  ).toEqual([150, 2]);
});

test('a series is the same in any order and spacing of its labels, and no other is', () => {
  const word = fc.string({ unit: fc.constantFrom(...'ab,=} '), maxLength: 3 });
  const labels = fc.dictionary(fc.constantFrom('a', 'b', 'ab'), word);
  const keyOf = (pairs, gap) =>
    parsePage(good(1, pairs.map(([name, value]) => `${name}${gap}=${gap}"${value}"`).join(`,${gap}`)), [NAME])
      .samples.get(NAME)
      .list()[0].key;
  fc.assert(
    fc.property(labels, labels, (one, other) => {
      const [ours, theirs] = [one, other].map((some) => Object.entries(some).sort());
      expect(keyOf(ours.toReversed(), ' ')).toBe(keyOf(ours, ''));
      const filled = (pairs) => JSON.stringify(pairs.filter(([, value]) => value !== ''));
      expect(keyOf(ours, '') === keyOf(theirs, '')).toBe(filled(ours) === filled(theirs));
    }),
    { numRuns: 2000 },
  );
});

test('200,000 series that look alike are all told apart', () => {
  const page = Array.from({ length: 200_000 }, (_, n) => good(1, `a="${n % 500}",b="${Math.floor(n / 500)}"`)).join('');
  const samples = parsePage(page, [NAME]).samples.get(NAME).list();
  expect(new Set(samples.map(({ key }) => key)).size).toBe(200_000);
});

const both = (ok, failed) => good(ok) + (failed ? good(failed, 'path="/a",code="500"') : '');
const startedAgo = (seconds, page) => () => `process_start_time_seconds ${Date.now() / 1000 - seconds}\n${page}`;
const OLD_START = 'process_start_time_seconds 1700000000\n';

test.each([
  ['a worker is replaced', [both(8000, 40), both(6000, 30), both(6005, 31)], [0, 6]],
  ['a worker misses one scrape', [both(8000, 40), both(6000, 30), both(8005, 40)], [0, 5]],
  ['a series vanishes and returns', [both(10, 40), both(12), both(12, 41)], [2, 1]],
  ['a series returns lower', [both(10, 40), both(12), both(12, 30)], [2, 0]],
  ['all series are renamed', [good(8000), good(8000, 'path="/b",code="200"')], [0]],
  ["the start time is the youngest worker's", [OLD_START + both(8000, 40), startedAgo(0, both(6000, 30))], [0]],
  ['the counters outlive the process', [OLD_START + both(8000, 40), startedAgo(0, both(8003, 40))], [3]],
  ['the start time is a clock', [50, 51, 52].map((value) => startedAgo(-value / 50 + 0.5, good(value))), [1, 1]],
  ['a restart shows in the start time', [OLD_START + both(10), startedAgo(0, both(30, 2))], [32]],
  ['a restart shows only in the counters', [both(8000, 40), both(7, 2), both(9, 3)], [2, 3]],
  [
    'series expire again and again',
    [9, 2, 1].map((value) => OLD_START + both(100, value)).concat(OLD_START + both(104, 1)),
    [0, 0, 4],
  ],
])('when %s, only new requests count', async (_, pages, expected) => {
  expect((await scraping(pages)).slice(1).map((one) => totalOf(one))).toEqual(expected);
});

test.each([
  ['in milliseconds', `process_start_time_seconds ${Date.now()}\n${good(5)}`],
  ['an uptime', `process_start_time_seconds 35\n${good(5)}`],
  ['in the future', startedAgo(-3600, good(5))],
  ['too recent for its counters', startedAgo(0, good(80_000))],
])('a start time that is %s is none', async (_, page) => {
  expect((await scraping([page]))[0].batches[0].processStartedAt).toBeNull();
});

test('what a counter already held is a backlog, and a series that appears counts from zero', async () => {
  const [first, second] = await scraping([good(5000), good(5003) + good(2, 'path="/a",code="500"')]);
  expect(first.batches[0].from).toBeNull();
  expect(second.batches[0].rows).toMatchObject([
    { status: 200, count: 3 },
    { status: 500, route: '/a', count: 2 },
  ]);
});

test('a counter that appears mid-run counts from zero', async () => {
  const [first, second] = await scraping(['up 1\n', good(4)]);
  expect(first.reason).toBe('no_match');
  expect(second.batches[0]).toMatchObject({ from: expect.any(Number), rows: [{ count: 4 }] });
});

test('one reset is survived, but a load balancer in front of two replicas is a gap', async () => {
  const seen = await scraping([good(5000), good(4000), good(4010), good(5000), good(4020)]);
  expect(seen.slice(1, 3).map((one) => totalOf(one))).toEqual([0, 10]);
  expect(seen[4]).toMatchObject({ reason: 'unreadable', next: expect.stringContaining('each replica') });
});

test.each([
  [9000, 5000],
  [5000, 9000],
])('a switch from %d to %d between two idle replicas of one rollout is no traffic', async (first, second) => {
  const page = (value, started) => `process_start_time_seconds ${started}\n${good(value)}`;
  const seen = await scraping([
    page(first, 1_700_000_000),
    page(second, 1_700_000_000.4),
    page(second + 3, 1_700_000_000.401),
  ]);
  expect(seen.slice(1).map((one) => totalOf(one))).toEqual([0, 3]);
});

test.each([
  [good('NaN'), 'unreadable', 'is NaN'],
  [good(1) + good('+Inf', 'code="500"'), 'unreadable', 'is Infinity'],
  [good(1, 'path="/a"'), 'unreadable', 'no HTTP status'],
  ['<html>Sign in</html>', 'unreadable', 'not in the Prometheus text format'],
  ['all is well', 'unreadable', 'not in the Prometheus text format'],
  [`${good(1)}${NAME}{code="50`, 'unreadable', 'line 2'],
  ['http_request_total{code="200"} 1', 'no_match', 'it has http_request_total'],
])('%s is a gap', async (page, reason, detail) => {
  expect((await scraping([page]))[0]).toMatchObject({ kind: 'gap', reason, detail: expect.stringContaining(detail) });
});

test.each([
  [
    'django_http_responses_total_by_status_view_method_total',
    'django_http_requests_total_by_method_total{method="GET"} 1',
    'django_http_responses_total_by_status_total{status="200"} 1',
    'django_http_responses_total_by_status_view_method_total{status="200",view="shop.cart",method="GET"} 1',
  ],
  [
    'http_server_requests_seconds_count',
    'http_client_requests_seconds_count{status="200",uri="/stock"} 1',
    'http_server_requests_active_seconds_count{status="200",uri="UNKNOWN"} 1',
    'http_server_requests_seconds_count{status="200",uri="/cart"} 1',
  ],
  [undefined, 'promhttp_metric_handler_requests_total{code="200"} 1'],
])('in place of a missing counter it suggests %s', async (counter, ...lines) => {
  const [{ reason, next }] = await scraping([lines.join('\n')]);
  expect([reason, /such as (\w+)/.exec(next)?.[1]]).toEqual(['no_match', counter]);
});

test.each([
  ['status_code="2xx",route="GET /healthz/"', {}, { status: 200, route: '/healthz' }],
  ['code="200",release="shop",version="1.1"', {}, { route: null, release: undefined }],
  ['code="200",method="post"', {}, { method: 'POST' }],
  ['code="200",http_request_method="PROPFIND"', {}, { method: 'OTHER' }],
  ['code="200"', {}, { method: undefined }],
  ['code="499"', {}, { status: 499 }],
  ['code="200",version="1.9.0"', {}, { release: '1.9.0' }],
  ['http="503",build="blue"', { status: 'http', release: 'build' }, { status: 503, release: 'blue' }],
])('labels %s', async (labels, names, expected) => {
  expect((await scraping([good(1, labels)], { labels: names }))[0].batches[0].rows[0]).toMatchObject(expected);
});

test('thousands of paths make few rows', async () => {
  const [seen] = await scraping([
    Array.from({ length: 5000 }, (_, n) => good(1, `path="/p/${n}",code="${n % 2 ? 200 : 500}"`)).join(''),
  ]);
  expect(seen.batches[0].rows.length).toBeLessThan(25);
  expect(totalOf(seen)).toBe(5000);
});

test('replicas add up, and one that cannot be read is a gap', async () => {
  const [world, other] = [await Production.open(), await Production.open()];
  world.users.perTick = 0;
  for (const replica of [world, other]) replica.serve('/checkout', 200, 10);
  world.config.traffic.metrics.urls.push(`${other.url}/metrics`);
  expect(criterion(await world.verify(), 'traffic')).toMatchObject({ status: 'pass', evidence: { requests: 20 } });
  world.serve('/checkout', 200, 50);
  other.app.metrics = (_, response) => response.writeHead(500).end();
  world.config.timeout = '5s';
  expectOutcome(await world.verify(), 'unproven', 'traffic:unreachable');
});

test('with no path label, our own requests never add up to traffic', async () => {
  const world = await Production.open();
  world.seriesOf = (_, status) => `status="${status}"`;
  world.users.perTick = 0;
  Object.assign(world.config, { timeout: '4s', interval: '20ms' });
  world.config.traffic.minRequests = 1;
  expectOutcome(await world.verify(), 'unproven', 'traffic:too_little_traffic');
});

test('nor do probes that the app has counted while their answers are still on the way', async () => {
  const world = await Production.open();
  world.seriesOf = (_, status) => `status="${status}"`;
  world.users.perTick = 0;
  world.app.startedAt = Date.now() - 86_400_000;
  world.config.probes.push(...[1, 2].map(() => world.config.probes[0]));
  const slowly = (_, response) => {
    world.serve('/healthz');
    setTimeout(() => response.writeHead(200, { 'x-release': world.app.release }).end('ok'), 900);
  };
  world.config.timeout = '6s';
  world.config.traffic.minRequests = 1;
  const document = await world.verify({ onLive: () => Object.assign(world.app, { answer: slowly }) });
  expectOutcome(document, 'unproven', 'traffic:too_little_traffic');
});
