import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Production } from '../support/production.js';
import { until } from '../support/servers.js';

async function quiet() {
  const world = await Production.open();
  world.users.perTick = 0;
  world.config.after = { unproven: 'touch ran' };
  return world;
}

const polling = (world) => until(() => world.tracker.asked.length > 5);

/** A failed release whose rollback goes on until the file `go` exists. */
async function rollingBack(meanwhile) {
  const world = await Production.open();
  world.allowNoErrors().error();
  world.config.after = { failed: 'touch began; until [ -e go ]; do sleep 0.05; done; touch ended' };
  const has = (name) => existsSync(join(world.dir, name));
  const onSpawn = (child) =>
    until(() => has('began')).then(() => meanwhile(child, () => writeFileSync(join(world.dir, 'go'), '')));
  return { ...(await world.cli(['verify'], { onSpawn })), ended: has('ended') };
}

describe.concurrent('a signal before the verdict', () => {
  test.each([
    ['SIGHUP', 129],
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ])('%s writes an unproven report that says so, with its window', async (signal, expected) => {
    const world = await quiet();
    const onSpawn = (child) => polling(world).then(() => child.kill(signal));
    const { code, stdout, stderr } = await world.cli(['verify', '--json', '--html', 'page.html'], { onSpawn });
    const document = JSON.parse(stdout);
    expect([code, document]).toMatchObject([expected, { outcome: 'unproven', interrupted: signal }]);
    expect(existsSync(join(world.dir, 'ran'))).toBe(false);
    const markdown = (await world.cli(['show', '--format', 'markdown'])).stdout;
    for (const report of [stderr, markdown, readFileSync(join(world.dir, 'page.html'), 'utf8')]) {
      expect(report).toContain(`the run was interrupted (${signal})`);
      expect(report).toMatch(new RegExp(`Window: ${document.window.start.slice(0, 19)}Z to \\S+, (never )?live`));
    }
  });

  test('the report is stored although nobody reads the output any more', async () => {
    const world = await quiet();
    const spawned = [];
    const running = world.cli(['verify'], { onSpawn: (one) => spawned.push(one) });
    await polling(world);
    const [child] = spawned;
    for (const stream of [child.stdout, child.stderr]) stream.push(null);
    await until(() => child.stdout.destroyed && child.stderr.destroyed);
    child.kill('SIGHUP');
    expect((await running).code).toBe(129);
    expect(world.written()).toContain('"interrupted": "SIGHUP"');
  });
});

describe.concurrent('a signal after the verdict', () => {
  test.each(['SIGHUP', 'SIGINT', 'SIGTERM'])('%s and its duplicate let the rollback finish', async (signal) => {
    const { code, ended } = await rollingBack((child, letGo) => {
      child.stderr.on('data', (text) => String(text).includes('waiting for "after"') && letGo());
      child.kill(signal);
      // Another kind, since the kernel would merge two of the same.
      child.kill(signal === 'SIGINT' ? 'SIGTERM' : 'SIGINT');
    });
    expect([code, ended]).toEqual([5, true]);
  });

  test('a later one stops the rollback, and the exit code stays', async () => {
    const { code, ended, stderr } = await rollingBack((child) => until(() => !child.kill('SIGINT')));
    expect([code, ended, stderr]).toEqual([5, false, expect.stringContaining('after.failed of shop failed')]);
  });
});
