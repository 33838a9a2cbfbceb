import { chmodSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { treeDigest } from '../../src/checks/git.js';
import { checkoutWith } from '../support/checkouts.js';
import { scratch } from '../support/servers.js';

test('each change of a file changes it, and a commit, an ignored file or a record does not', async () => {
  const { dir, write, commit } = checkoutWith({ 'src/a.ts': 'a', 'b.sh': 'b', '.gitignore': 'dist' });
  const digest = () => treeDigest(join(dir, 'src'), join(dir, 'records'));
  const changes = [
    () => write({ 'src/a.ts': 'b' }),
    () => write({ 'a "new"\nfile': '' }),
    () => chmodSync(join(dir, 'b.sh'), 0o755),
    () => symlinkSync('nowhere', join(dir, 'link')),
    () => rmSync(join(dir, 'b.sh')),
  ];
  const seen = new Set([await digest()]);
  for (const change of changes) {
    change();
    const changed = await digest();
    write({ 'dist/a.js': changed, 'records/a.json': changed });
    commit();
    expect(await digest()).toBe(changed);
    seen.add(changed);
  }
  expect(seen.size).toBe(6);
});

test('outside git, any file counts', async () => {
  const dir = scratch();
  const digest = () => treeDigest(dir, join(dir, '.prodproof'));
  const before = await digest();
  expect(await digest()).toBe(before);
  writeFileSync(join(dir, 'a'), 'a');
  expect(await digest()).not.toBe(before);
});
