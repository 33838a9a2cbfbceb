import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cli, scratch } from '../support/servers.js';

describe.concurrent('hook install', () => {
  test('merges into what is there, once', async () => {
    const cwd = scratch();
    const theirs = {
      permissions: { allow: ['Bash'] },
      hooks: { Stop: [{ hooks: [{ type: 'command', command: 'lint' }] }] },
    };
    mkdirSync(join(cwd, '.claude'));
    writeFileSync(join(cwd, '.claude/settings.json'), JSON.stringify(theirs));
    await cli(['hook', 'install'], { cwd });
    await cli(['hook', 'install', 'claude', 'codex', 'gemini', 'cursor', '--allow-loopback'], { cwd });
    const read = (file) => JSON.parse(readFileSync(join(cwd, file), 'utf8'));
    const command = expect.stringMatching(/ hook --allow-loopback$/);
    expect(read('.claude/settings.json')).toMatchObject({
      permissions: theirs.permissions,
      hooks: { Stop: [theirs.hooks.Stop[0], { hooks: [{ command, timeout: 20 }] }] },
    });
    expect(read('.codex/hooks.json').hooks.Stop).toHaveLength(1);
    expect(read('.gemini/settings.json').hooks.AfterAgent).toMatchObject([{ hooks: [{ timeout: 20_000 }] }]);
    expect(read('.cursor/hooks.json')).toMatchObject({
      version: 1,
      hooks: { afterAgentResponse: [{ command }], stop: [{ command }] },
    });
  });

  test('warns of a key that is not there, and of --checks with none to run', async () => {
    const cwd = scratch();
    const install = async () => (await cli(['hook', 'install', '--checks', '--key', 'a.pub'], { cwd })).stderr;
    expect(await install()).toMatch(/a.pub does not exist.*\n.*--checks does nothing/);
    writeFileSync(join(cwd, 'a.pub'), '');
    writeFileSync(join(cwd, 'prodproof.yaml'), 'checks: [{ id: tests, cmd: npm test }]');
    expect(await install()).toBe('');
  });

  test('leaves settings that it cannot parse alone', async () => {
    const cwd = scratch();
    mkdirSync(join(cwd, '.gemini'));
    writeFileSync(join(cwd, '.gemini/settings.json'), '{ // mine\n}');
    expect([
      (await cli(['hook', 'install'], { cwd })).code,
      readFileSync(join(cwd, '.gemini/settings.json'), 'utf8'),
    ]).toEqual([2, '{ // mine\n}']);
  });
});

describe.concurrent('hook uninstall', () => {
  test('takes out only our hook, also from a group that it shares', async () => {
    const cwd = scratch();
    const read = (file) => JSON.parse(readFileSync(join(cwd, file), 'utf8'));
    const lint = { type: 'command', command: 'lint' };
    const theirs = { model: 'x', hooks: { Stop: [{ hooks: [lint] }], PreToolUse: [] } };
    mkdirSync(join(cwd, '.claude'));
    const shared = { ...theirs.hooks, Stop: [{ hooks: [lint, { type: 'command', command: 'npx prodproof hook' }] }] };
    writeFileSync(join(cwd, '.claude/settings.json'), JSON.stringify({ ...theirs, hooks: shared }));
    await cli(['hook', 'install', 'claude', 'cursor', '--checks', '--key', 'a.pub', '--config', 'b.yaml'], { cwd });
    expect(read('.cursor/hooks.json').hooks.stop[0].command).toMatch(/ hook --config b.yaml --key a.pub --checks$/);

    expect((await cli(['hook', 'uninstall'], { cwd })).stdout).toBe(
      'claude: .claude/settings.json no longer runs the hook.\ncursor: .cursor/hooks.json no longer runs the hook.\n',
    );
    expect([read('.claude/settings.json'), read('.cursor/hooks.json')]).toEqual([theirs, { version: 1, hooks: {} }]);
    expect(await cli(['hook', 'uninstall'], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('not installed'),
    });
  });

  test('--global and a named agent leave the others', async () => {
    const env = { HOME: scratch() };
    await cli(['hook', 'install', 'codex', 'gemini', '--global'], { env });
    await cli(['hook', 'uninstall', 'codex', '--global'], { env });
    const eventsIn = (file) => Object.keys(JSON.parse(readFileSync(join(env.HOME, file), 'utf8')).hooks);
    expect([eventsIn('.codex/hooks.json'), eventsIn('.gemini/settings.json')]).toEqual([[], ['AfterAgent']]);
  });
});
