import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Production } from '../support/production.js';
import { json } from '../support/servers.js';

async function falsify(bend) {
  const world = await Production.open();
  delete world.config.release;
  world.serve('/checkout', 200, 100);
  world.config.compare = { latency: false };
  bend(world);
  const { code, stdout } = await world.cli(['falsify', '--json']);
  return { world, code, trials: JSON.parse(stdout).map(({ mark, topic }) => `${mark} ${topic}`) };
}

describe.concurrent('falsify', () => {
  test('sees every sound check go red, with no release, and sends nothing to the tracker', async () => {
    const { world, code, trials } = await falsify((live) => {
      writeFileSync(join(live.dir, 'smoke.sh'), 'touch ran', { mode: 0o755 });
      live.config.checks = [
        { id: 'script', cmd: './smoke.sh' },
        { id: 'notes', file: 'NOTES.md' },
        { id: 'home', http: `${live.url}/` },
        { id: 'copy', human: 'Clear?' },
      ];
    });
    expect(trials).toEqual([
      'OK url',
      'OK containers',
      'OK traffic',
      'OK release',
      'OK errors',
      'OK errors',
      'n/a latency',
      'OK script',
      'OK notes',
      'OK home',
      'n/a copy',
    ]);
    expect([code, world.tracker.rows.errors]).toEqual([0, []]);
  });

  const check = (one) => (world) => Object.assign(world.config, { checks: [{ id: 'c', ...one }] });
  const findsNothing = (blind) => (world) => {
    world.error();
    world.tracker.fault = (url, response) => blind(url) && json(response, { data: [], meta: { fields: {} } });
  };
  test.each([
    [
      'FAKE url',
      (world) =>
        Object.assign(world.app, { answer: (_, response) => response.writeHead(200, { 'x-release': '1' }).end('ok') }),
    ],
    ['BROKEN url', (world) => Object.assign(world.config.probes[0], { url: `${world.url}/helthz` })],
    ['BROKEN traffic', (world) => Object.assign(world.config.traffic.metrics, { counter: 'typo' })],
    ['BROKEN containers', (world) => world.containers.pop()],
    ['BROKEN tracker', (world) => Object.assign(world.tracker, { fault: (_, response) => json(response, {}, 401) })],
    [['FAKE errors', 'FAKE errors'], (world) => Object.assign(world.config, { errors: { max: 1000 } })],
    ['FAKE errors', (world) => Object.assign(world.config, { errors: { ignoreQueries: 'level:error' } })],
    ['FAKE errors', findsNothing(({ searchParams }) => searchParams.get('dataset') === 'errors')],
    ['FAKE errors', findsNothing(({ search }) => search.includes('issue.id'))],
    ['FAKE c', check({ cmd: 'test -f x || true' })],
    ['FAKE c', check({ file: resolve('package.json') })],
    ['BROKEN c', check({ cmd: 'no-such-program --all' })],
    ['BROKEN c', check({ cmd: './missing.sh' })],
    ['BROKEN c', check({ cmd: 'if then' })],
  ])('finds %s (%#)', async (expected, bend) => {
    const { code, trials } = await falsify(bend);
    expect([code, trials.filter((trial) => !/^(OK|n\/a)/.test(trial))]).toEqual([1, [expected].flat()]);
  });
});

describe.concurrent('falsify adds faults to the real rows', () => {
  async function withLog(minutes, more, config = {}) {
    const world = await Production.open();
    const lines = Array.from({ length: minutes * 60 }, (_, second) => {
      const ts = Date.now() - (minutes * 60 - second) * 1000;
      return `${JSON.stringify({ ts, status: 200, uri: '/checkout', ua: 'x', ...more })}\n`;
    });
    writeFileSync(join(world.dir, 'access.log'), lines.join(''));
    Object.assign(world.config, {
      stableFor: '3m',
      traffic: { accessLog: { path: 'access.log' } },
      tracker: false,
      ...config,
    });
    return world.cli(['falsify']);
  }
  const TIMED = { request_time: 0.004 };

  test('and is SOUND once the judge has failed both', async () => {
    const { code, stdout } = await withLog(30, TIMED);
    expect(stdout).toMatch(/^OK +errors +goes red with 5% of the requests.*\nOK +latency +goes red[\s\S]*^SOUND/m);
    expect(code).toBe(0);
  });

  test.each([
    ['no response times', 30, {}, {}, /^UNTRIED +latency .*shows no response times\n +next: Log request times/m],
    ['too short a past', 1, TIMED, {}, /^UNTRIED +latency +was not shown able to fail.*\n +next: .*baseline/m],
    ['no requests', 0, TIMED, {}, /^UNTRIED +errors .*no good request yet/m],
    [
      'a limit on errors that nothing reaches',
      30,
      TIMED,
      { errors: { budget: '90%' }, compare: false },
      /^FAKE +errors/m,
    ],
    [
      'a limit on times that nothing reaches',
      30,
      { request_time: 0.1 },
      { compare: { latency: '50x' } },
      /^FAKE +latency/m,
    ],
    [
      'a limit that is passed already',
      30,
      { request_time: 0.8 },
      { latency: { under: '500ms', budget: '5%' } },
      /^BROKEN +latency/m,
    ],
  ])('and is not SOUND with %s', async (_, minutes, more, config, line) => {
    const { code, stdout } = await withLog(minutes, more, config);
    expect(stdout).toMatch(line);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/^NOT SOUND/m)]);
  });

  test.each([
    [undefined, 1, /has no past to compare[\s\S]*^NOT SOUND: latency was not shown able to fail/m],
    [{ under: '500ms', budget: '5%' }, 0, /^OK +latency[\s\S]*^SOUND/m],
  ])('a metrics page has no past, and the fixed limit is %j', async (latency, exit, printed) => {
    const world = await Production.open();
    world.serve('/checkout', 200, 1000);
    const bucket = (le) => `http_request_duration_seconds_bucket{path="/checkout",le="${le}"} 1000\n`;
    world.app.moreMetrics = () => [0.1, 0.5, '+Inf'].map(bucket).join('');
    world.config.latency = latency;
    expect(await world.cli(['falsify'])).toMatchObject({ code: exit, stdout: expect.stringMatching(printed) });
  });
});
