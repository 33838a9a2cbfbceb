import { describe, expect, test } from 'vitest';
import { compared, ordinary, past } from '../support/baselines.js';
import { criterion, expectOutcome, Production } from '../support/production.js';
import { expectRun, probe, row, served, simulate } from '../support/simulation.js';

const twoAMinute = (second) => served(second, second % 30 === 29 ? [row(1)] : []);

describe('the forecast', () => {
  const settings = { timeoutMs: 900_000, traffic: { minRequests: 300 }, tracker: { settleMs: 180_000 } };

  test('names the three ways out, with their flags', () => {
    const run = simulate({ traffic: twoAMinute, interruptAt: 120 }, settings);
    expect(run.forecast).toEqual([
      'At 2 real requests a minute, 296 more take about 2h 28m, and the timeout is 15m',
      'Wait in the background: --detach --timeout 4h, and then prodproof wait',
      'Accept a weaker bound: --min-requests 16 rules out only an error rate over 17.1%',
      expect.stringContaining('--synthetic '),
    ]);
    expect(run.of('traffic').next).toContain('--detach --timeout 4h');
  });

  test('comes within a second from the past, and names the rise that it can show if the past had errors', () => {
    const baseline = () => past((step) => (step % 3 === 0 ? [row(1)] : []));
    const { forecast } = compared({ traffic: twoAMinute, baseline, interruptAt: 1 }, settings);
    expect(forecast[0]).toMatch(/^At the usual 2 real requests a minute/);
    expect(forecast[2]).toContain('--min-requests 16 rules out');
    const noisy = () => past((step) => (step % 3 === 0 ? [row(1)] : step === 1 ? [row(1, { status: 500 })] : []));
    const ways = compared({ traffic: twoAMinute, baseline: noisy, interruptAt: 1 }, settings).forecast;
    expect(ways[2]).toContain('--min-requests 16 --rise 20%');
  });

  test('is not made of a service that will get there', () => {
    for (const interruptAt of [1, 5, 60]) {
      const traffic = (second) => served(second, second % 2 ? [row(1)] : []);
      expect(simulate({ traffic, interruptAt }, settings).forecast).toBeUndefined();
    }
    expect(
      compared({ traffic: (second) => served(second, ordinary(10, 0)), interruptAt: 1 }, settings).forecast,
    ).toBeUndefined();
  });

  test('is printed once, long before the timeout', async () => {
    const world = await Production.open();
    world.users.perTick = 0;
    Object.assign(world.config, { timeout: '5s' });
    const { stderr } = await world.cli(['verify']);
    expect(stderr.split('warning: No real request has come yet')).toHaveLength(2);
    expect(stderr).toContain(`--synthetic ${world.url}/`);
  });
});

test('a long run is polled less often, and at the full pace again after a miss', () => {
  const world = {
    traffic: (second) => served(second, []),
    probe: (second) => probe(second > 7000 ? 'wrong' : 'expected'),
  };
  const run = expectRun(simulate(world, { timeoutMs: 86_400_000 }), 'failed', 'url:wrong_answer');
  const reads = (source, from) =>
    run.observations.filter(
      (seen) =>
        seen.source === source &&
        seen.at >= run.policy.startedAt + from * 1000 &&
        seen.at < run.policy.startedAt + (from + 600) * 1000,
    ).length;
  expect([reads('probe', 1), reads('probe', 6000)]).toEqual([600, 20]);
  expect(reads('errors', 6000)).toBeLessThanOrEqual(11);
  expect(run.second).toBeLessThanOrEqual(7033);
});

describe('synthetic traffic', () => {
  async function quiet(status = 200, synthetic = {}) {
    const world = await Production.open();
    world.users.perTick = 0;
    world.gets = [];
    world.app.answer = (request, response) => {
      const path = request.url.split('?')[0];
      if (path === '/products') world.gets.push([request.method, Date.now()]);
      world.serve(path, path === '/products' ? status : 200);
      response.writeHead(path === '/products' ? status : 200, { 'x-release': world.app.release }).end('ok');
    };
    world.config.traffic.synthetic = { urls: [`${world.url}/products`], after: '300ms', perMinute: 1200, ...synthetic };
    return world;
  }

  test.each([
    ['a metrics page', () => {}],
    ['a page with no paths', (world) => Object.assign(world, { seriesOf: (_, status) => `status="${status}"` })],
    ['sessions', (world) => delete world.config.traffic.metrics],
  ])('tops a service up, and is never counted as real by %s', async (_, bend) => {
    const world = await quiet();
    bend(world);
    const { stderr, stdout } = await world.cli(['verify', '--json']);
    const document = JSON.parse(stdout);
    expectOutcome(document, 'verified');
    const { requests, synthetic } = criterion(document, 'traffic').evidence;
    expect([requests, synthetic >= 20, synthetic <= world.gets.length]).toEqual([0, true, true]);
    expect(stderr).toContain('VERIFIED (synthetic traffic): ');
    expect(new Set(world.gets.map(([method]) => method))).toEqual(new Set(['GET']));
    // One is due every 50 ms, and at most one late one is made up for.
    expect(world.gets.at(-1)[1] - world.gets[0][1]).toBeGreaterThan((world.gets.length - 8) * 50);
  });

  test('the gate takes the record only with --allow-synthetic', async () => {
    const world = await quiet();
    await world.verify();
    const gate = async (...flags) => (await world.cli(['gate', '--allow-loopback', ...flags])).code;
    expect([await gate(), await gate('--allow-synthetic')]).toEqual([1, 0]);
  });

  test('its 500s fail the release', async () => {
    expectOutcome(await (await quiet(500)).verify(), 'failed', '500 on /products');
  });

  test('its 404s prove nothing, and are noted', async () => {
    const world = await quiet(404);
    world.config.timeout = '4s';
    const document = await world.verify();
    expectOutcome(document, 'unproven');
    expect(criterion(document, 'traffic').notes.join()).toContain('did not count: it answered 404');
  });

  test('none is sent while real traffic has its time, or is enough', async () => {
    const world = await quiet(200, { after: '20s' });
    world.users.perTick = 5;
    const document = await world.verify();
    expect([document.outcome, criterion(document, 'traffic').evidence.synthetic, world.gets]).toEqual([
      'verified',
      0,
      [],
    ]);
  });
});
