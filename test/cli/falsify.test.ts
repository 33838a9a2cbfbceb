import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Production } from '../support/production.js';
import { json } from '../support/servers.js';

async function falsify(bend) {
  const world = await Production.open();
  delete world.config.release;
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
    ['FAKE errors', (world) => Object.assign(world.config, { errors: { max: 1000 } })],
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
    expect([code, trials.filter((trial) => !trial.startsWith('OK'))]).toEqual([1, [expected]]);
  });
});
