// Real runs of released versions. They are never edited: every later release must open them whole.
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cli } from '../support/servers.js';

/** Each folder is an `--out` folder with one run, beside the config that the run was made under. */
const PROJECTS = resolve('test/fixtures/prodproof-1-projects');

const entryOf = (name) => JSON.parse(readFileSync(join(PROJECTS, name, 'ledger.jsonl'), 'utf8'));
const gate = (name, ...more) =>
  cli(
    [
      'gate',
      '--json',
      '--out',
      '.',
      '--config',
      'prodproof.yaml',
      '--since',
      '2026-12-26T00:00:00Z',
      '--allow-loopback',
      ...more,
    ],
    {
      cwd: join(PROJECTS, name),
    },
  );

describe.concurrent.each(readdirSync(PROJECTS))('the stored run %s', (name) => {
  const { run, outcome } = entryOf(name);

  test('replays', async () => {
    const { code, stdout } = await cli(['replay', join(PROJECTS, name, run)]);
    expect([code, stdout]).toEqual([0, expect.stringContaining(`the recorded outcome, ${outcome}`)]);
  });

  test('keeps the digest of its config, and passes the gate if it was verified', async () => {
    const { accepted, lines } = JSON.parse((await gate(name)).stdout);
    expect(lines.find(({ id }) => id === 'policy').mark).toBe('OK');
    expect(accepted).toBe(outcome === 'verified');
  });
});

test('a stored signature still holds', async () => {
  const { code, stdout } = await gate('signed', '--key', 'prodproof.pub');
  expect([code, stdout]).toEqual([0, expect.stringContaining('signed by this key')]);
});
