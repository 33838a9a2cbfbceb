import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hookEvents, logHookEvent } from '../../src/store/hook-log.js';
import { checkoutWith } from '../support/checkouts.js';
import { cli, scratch } from '../support/servers.js';

const TESTS = { id: 'tests', cmd: 'grep good src/a.txt' };
const project = (checks = [TESTS, { id: 'scope', scope: 'src/**' }]) =>
  checkoutWith({ 'prodproof.json': { checks }, 'src/a.txt': 'good' });

async function reasonIn(cwd, text = 'Done, all tests pass.', args = ['--checks']) {
  const { stdout } = await cli(['hook', ...args], { cwd, input: JSON.stringify({ last_assistant_message: text }) });
  return JSON.parse(stdout).reason;
}
const check = (cwd, ...args) => cli(['check', ...args], { cwd });

describe.concurrent('hook --checks', () => {
  test('holds "done" to a record of the files as they are', async () => {
    const { dir, write, commit } = project();
    expect(await reasonIn(dir, undefined, [])).toBeUndefined();
    expect(await reasonIn(dir)).toContain('have no fresh record. Run `prodproof check`.');
    write({ 'src/b.txt': 'new' });
    expect(await check(join(dir, 'src'))).toMatchObject({ code: 0, stdout: expect.stringMatching(/^PASSED/) });
    commit();
    expect(await reasonIn(join(dir, 'src'))).toBeUndefined();
    write({ 'src/a.txt': 'bad' });
    expect(await reasonIn(dir)).toContain('files have changed');
    expect(await check(dir)).toMatchObject({ code: 1, stdout: expect.stringMatching(/^NOT PASSED.*\n\nFAIL +tests/) });
    expect(await reasonIn(dir)).toContain('did not pass');
  });

  test('refuses checks that were weakened, and takes more of them', async () => {
    const { dir, write } = project([TESTS]);
    write({ 'prodproof.json': { checks: [{ ...TESTS, cmd: 'true' }] } });
    await check(dir);
    expect(await reasonIn(dir)).toContain('not those of the committed config');
    write({ 'prodproof.json': { checks: [TESTS, { id: 'more', file: 'src/a.txt' }] } });
    await check(dir);
    expect(await reasonIn(dir)).toBeUndefined();
  });

  test('its record carries no claim about production', async () => {
    const { dir } = project();
    const { stdout } = await check(dir, '--json');
    expect(JSON.parse(stdout)).toMatchObject({ schema: 'prodproof-checks/1', result: 'pass' });
    expect(await reasonIn(dir, 'Done. It works in prod.')).toContain('there is no fresh record');
    expect((await cli(['gate', '-', '--allow-minimal', '--env', 'prod'], { cwd: dir, input: stdout })).code).toBe(1);
    expect((await cli(['history', '--json'], { cwd: dir })).stdout).toBe('');
  });

  test('a check that changes files is no pass, and its output holds no secret', async () => {
    const { dir } = project([{ id: 'format', cmd: 'echo $API_TOKEN | tee src/a.txt' }]);
    const { code, stdout } = await cli(['check', '--json'], { cwd: dir, env: { API_TOKEN: 'a-long-secret-value' } });
    expect([code, JSON.parse(stdout)]).toMatchObject([
      1,
      { result: 'changed', checks: [{ output: '${API_TOKEN}\n' }] },
    ]);
  });

  test('falsify needs no probe or tracker either', async () => {
    const { dir } = project([TESTS, { id: 'scope', scope: '**' }]);
    const { code, stdout } = await cli(['falsify', '--json'], { cwd: dir });
    expect([code, JSON.parse(stdout).map(({ mark }) => mark)]).toEqual([1, ['OK', 'FAKE']]);
  });

  test('check needs a required check, and no variable of another section', async () => {
    const { dir, write } = project([{ ...TESTS, required: false }]);
    expect(await check(dir)).toMatchObject({ code: 2, stderr: expect.stringContaining('no required check') });
    expect(await reasonIn(dir)).toBeUndefined();
    write({ 'prodproof.json': { probes: [{ url: '${UNSET}' }], checks: [TESTS] } });
    expect((await check(dir)).code).toBe(0);
  });
});

test("the hook's log keeps only its newest events", async () => {
  const out = scratch();
  for (let at = 1; at <= 10; at += 1)
    await logHookEvent(out, { at: String(at), action: 'blocked', about: 'done', reason: 'x'.repeat(100_000) });
  expect((await hookEvents(out)).map(({ at }) => at)).toEqual(['10', '9', '8', '7']);
});
