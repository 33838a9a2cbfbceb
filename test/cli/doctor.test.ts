import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { OLD, Production } from '../support/production.js';
import { json } from '../support/servers.js';

async function doctor(bend = () => {}) {
  const world = await Production.open();
  world.tags.release = world.app.release = OLD;
  delete world.config.release;
  world.serve('/checkout', 200, 1000);
  bend(world, world.tracker);
  return { world, ...(await world.cli(['doctor', '--sample', '500ms'])) };
}

const forbid = (pattern) => (_, tracker) =>
  Object.assign(tracker, {
    fault: (url, response) => pattern.test(url.pathname) && json(response, { detail: 'no' }, 403),
  });

describe.concurrent('doctor', () => {
  test('before a deploy, names the running release and the time for minRequests, and sends and writes nothing', async () => {
    const { world, code, stdout } = await doctor();
    expect(code, stdout).toBe(0);
    expect(stdout).toMatch(/minRequests \(20\) takes about [\s\S]*arrived in the last hour: shop@1\.9\.0[\s\S]*READY/);
    expect([world.tracker.rows.errors, existsSync(world.out)]).toEqual([[], false]);
  });

  test.each([
    ['the CI token', forbid(/./), 'lacks org:read, project:read, event:read'],
    ['one missing scope', forbid(/issues/), 'lacks event:read\n'],
    [
      'a wrong environment',
      (world) => Object.assign(world.config.tracker.sentry, { environment: 'prod' }),
      'Did you mean production?',
    ],
    [
      'a wrong counter',
      (world) => Object.assign(world.config.traffic.metrics, { counter: 'http_request_total' }),
      'it has http_requests_total',
    ],
    [
      'a wrong label',
      (world) => Object.assign(world.config.traffic, { labels: { path: 'route' } }),
      'has no label route',
    ],
    [
      'workers that each have counters of their own',
      (world) => {
        let scrapes = 0;
        world.app.metrics = (_, response) => response.end(`http_requests_total{code="200"} ${scrapes++ % 2 ? 70 : 50}`);
      },
      'PROMETHEUS_MULTIPROC_DIR',
    ],
    ['no container', (world) => world.containers.pop(), 'no container matches'],
  ])('exits 1 on %s', async (_, bend, text) => {
    expect(await doctor(bend)).toMatchObject({ code: 1, stdout: expect.stringContaining(text) });
  });

  test.each([
    [
      'dropped errors',
      (_, tracker) =>
        tracker.add('outcomes', { category: 'error', outcome: 'rate_limited', reason: 'spike_protection' }),
      '1 rate_limited/spike_protection',
    ],
    [
      'too little traffic',
      (world) => Object.assign(world.config.traffic, { minRequests: 1e6 }),
      'more than the timeout',
    ],
    ['what sessions cannot show', (world) => delete world.config.traffic.metrics, 'a 5xx answer with no exception'],
    ['a noisy release', (world) => world.serve('/checkout', 500, 8), 'Set errors.budget: 2%'],
  ])('warns of %s', async (_, bend, text) => {
    expect(await doctor(bend)).toMatchObject({ code: 0, stdout: expect.stringContaining(text) });
  });
});
