// The forms that OpenTelemetry's `target_info` takes in a store, written into the real Prometheus.
import { beforeAll, describe, expect, test } from 'vitest';
import { Backfill } from '../support/backfill.js';
import { Production } from '../support/production.js';
import { startPrometheus } from '../support/prometheus.js';

const COUNTER = 'http_server_request_duration_seconds_count';
const answers = (status) => `http_route="/a",http_response_status_code="${status}"`;
const resource = (version, environment = 'production') =>
  `service_version="${version}",deployment_environment_name="${environment}"`;

describe.concurrent('target_info', () => {
  const past = new Backfill();
  /** Each scrape has 10 more good requests, and 1 more 500. */
  const app = (target, scrapes, info, own = '') =>
    past.scrape(target, { every: 10, ...scrapes }, (ago, put) => {
      const count = 1 + (scrapes.from - ago) / 10;
      put(COUNTER, own + answers(200), 10 * count);
      put(COUNTER, own + answers(500), count);
      const labels = typeof info === 'function' ? info(ago) : info;
      if (labels) put('target_info', own + labels, 1);
    });
  let prometheus;
  beforeAll(async () => {
    app('job="store/shop",instance="1f"', { from: 200, until: 70, pushed: true }, resource('1.9.0'));
    app(
      'job="store/shop",instance="2e"',
      { from: 60, until: 10, pushed: true },
      (ago) => ago % 30 === 0 && resource('2.0.0'),
    );
    app('job="store/shop",instance="3d"', { from: 200, pushed: true }, resource('2.0.0', 'staging'));
    app('job="turns",instance="a"', { from: 110, until: 90 }, `service_name="shop",${resource('1.9.0')}`);
    app('job="turns",instance="a"', { from: 80, until: 70 }, `service_name="cart",${resource('2.0.0')}`);
    app('job="turns",instance="a"', { from: 60 }, `service_name="shop",${resource('2.0.0')}`);
    for (const service of ['shop', 'cart'])
      app(
        'job="collector",instance="a"',
        { from: 200, pushed: service === 'cart' },
        resource('2.0.0'),
        `exported_job="${service}",`,
      );
    app('job="late",instance="a"', { from: 200 }, (ago) => ago > 20 && `service_name="shop",${resource('2.0.0')}`);
    app('job="bare",instance="a"', { from: 200 }, '');
    app('job="mixed",instance="a"', { from: 200 }, `service_name="shop",${resource('2.0.0')}`);
    app('job="mixed",instance="b"', { from: 200 }, '');
    app('job="mixed",instance="c"', { from: 200, until: 10 }, `service_name="shop",${resource('2.0.0', 'staging')}`);
    past.put('up', 'job="mixed",instance="c"', 0, 0);
    prometheus = await startPrometheus({}, { data: await past.write() });
  });
  async function read(job, wanted = { service_name: 'shop' }) {
    const world = await Production.open();
    world.config.traffic = {
      prometheus: { url: prometheus.url, selector: `${COUNTER}{job="${job}"}`, resource: wanted },
    };
    world.config.compare = false;
    return (await world.source('prometheus'))({ windowStart: (past.now - 100) * 1000 });
  }
  function counts({ batches }) {
    const found = {};
    for (const { release = 'none', status, count } of batches.flatMap(({ rows }) => rows))
      found[`${release} ${status}`] = (found[`${release} ${status}`] ?? 0) + count;
    return found;
  }

  test('as OTLP stores it, with the service only in job, and the release before holding nothing up', async () => {
    const seen = await read('store/shop', { 'service.name': 'shop', service_namespace: 'store' });
    expect(counts(seen)).toEqual({ '1.9.0 200': 30, '1.9.0 500': 3, '2.0.0 200': 60, '2.0.0 500': 6 });
    expect(seen.through).toBe((past.now - 10) * 1000);
  });

  test('an address that three processes held in turn', async () => {
    expect(counts(await read('turns'))).toEqual({ '1.9.0 200': 10, '1.9.0 500': 1, '2.0.0 200': 70, '2.0.0 500': 7 });
  });

  test("a Collector's page with two services", async () => {
    expect(counts(await read('collector'))).toEqual({ '2.0.0 200': 100, '2.0.0 500': 10 });
  });

  test('a scrape without it gives only its failures, and no release', async () => {
    expect(counts(await read('late'))).toEqual({ '2.0.0 200': 70, '2.0.0 500': 7, 'none 500': 3 });
  });

  test("a target without it is noted, and another environment's may be down", async () => {
    const seen = await read('mixed');
    expect([seen.kind, counts(seen), seen.notes]).toEqual([
      'requests',
      { '2.0.0 200': 100, '2.0.0 500': 10 },
      ['Not counted, for want of a target_info: mixed/b'],
    ]);
  });

  test('an environment that the resource names takes the place of the configured one', async () => {
    const seen = await read('store/shop', { deployment_environment_name: 'staging' });
    expect(counts(seen)).toEqual({ '2.0.0 200': 100, '2.0.0 500': 10 });
  });

  test('a resource that matches nothing is a gap', async () => {
    expect(await read('bare')).toMatchObject({ reason: 'no_match', detail: expect.stringContaining('no target_info') });
    expect(await read('collector', { service_name: 'shpo' })).toMatchObject({
      reason: 'no_match',
      detail: expect.stringMatching(/service_name: cart.*service_name: shop/),
    });
  });
});
