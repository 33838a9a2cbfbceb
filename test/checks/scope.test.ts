import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkScope } from '../../src/checks/git.js';
import { falsifyScope } from '../../src/setup/falsify/checks.js';
import { checkoutWith } from '../support/checkouts.js';
import { expectOutcome, Production } from '../support/production.js';
import { scratch } from '../support/servers.js';

const FILES = { 'src/a.ts': 'a', 'ci.yml': 'ci', 'old.md': 'old', '.gitignore': 'dist' };

test('committed, edited, renamed and untracked files all count, but not ignored ones or what main has gained', async () => {
  const { dir, git, write, commit } = checkoutWith(FILES);
  git('branch', 'work');
  write({ 'theirs.md': 'x' });
  commit();
  git('switch', 'work');
  write({ 'src/deep/b.ts': 'b', 'dist/a.js': 'a', '.prodproof/ledger.jsonl': '' });
  expect(await checkScope(dir, ['src/**'])).toEqual({
    result: 'pass',
    detail: '1 file changed since main, none outside the scope',
  });
  git('mv', 'old.md', 'src/old.md');
  commit();
  write({ 'ci.yml': 'skip', 'new ü.txt': '' });
  expect(await checkScope(dir, ['src/**'])).toMatchObject({ result: 'fail', output: 'ci.yml\nnew ü.txt\nold.md' });
  expect((await checkScope(dir, ['src/**', '*.txt'], 'HEAD')).output).toBe('ci.yml');
  expect((await checkScope(join(dir, 'src'), ['**'], 'HEAD')).output).toBe('ci.yml\nnew ü.txt');
});

test('falsify tells a real scope from one that allows anything, or has no base', async () => {
  const { dir } = checkoutWith(FILES);
  const trials = await Promise.all([
    falsifyScope('a', dir, ['src/**']),
    falsifyScope('a', join(dir, 'src'), ['**']),
    falsifyScope('a', dir, ['**']),
    falsifyScope('a', dir, ['src/**'], 'absent'),
    falsifyScope('a', scratch(), ['src/**']),
  ]);
  expect(trials.map(({ mark }) => mark)).toEqual(['OK', 'OK', 'FAKE', 'BROKEN', 'BROKEN']);
});

test('a file outside the scope leaves a release unproven, and is no reason to roll back', async () => {
  const world = await Production.open();
  checkoutWith(FILES, world.dir).write({ 'ci.yml': 'skip' });
  world.config.checks = [{ id: 'scope', scope: ['src/**', 'prodproof.*'] }];
  const document = await world.verify();
  expectOutcome(document, 'unproven');
  expect(document.criteria.at(-1)).toMatchObject({
    reason: 'check_failed',
    evidence: { type: 'scope', output: 'ci.yml' },
  });
});
