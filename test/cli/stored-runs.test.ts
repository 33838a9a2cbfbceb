// Real runs of released versions. They are never edited: every later release must open them whole.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readObservations } from '../../src/store/observation-log.js';
import { rejudge } from '../../src/store/rejudge.js';
import { observationsBeside, readDocument } from '../../src/store/stored-run.js';
import { cli, scratch } from '../support/servers.js';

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

describe.each(readdirSync(PROJECTS))('the evidence of %s', (name) => {
  test('is the same when it is worked out again', async () => {
    const file = join(PROJECTS, name, entryOf(name).document);
    const { verdict } = rejudge(await readObservations(observationsBeside(file)));
    const counts = ({ id, status, reason, evidence: { requests, events, server_errors, bound, issues, ignored } }) =>
      JSON.parse(JSON.stringify({ id, status, reason, requests, events, server_errors, bound, issues, ignored }));
    expect(verdict.findings.map(counts)).toEqual((await readDocument(file)).criteria.map(counts));
  });
});

test('a run that only a newer rule judges otherwise still replays and passes the gate, and both say so', async () => {
  const both = /was verified under rules 1 \(prodproof 0\.1\.0\), and would be failed under today's rules/;
  const replayed = await cli(['replay', join(PROJECTS, 'budget-deduped', entryOf('budget-deduped').run)]);
  for (const { code, stdout } of [replayed, await gate('budget-deduped')])
    expect([code, stdout]).toEqual([0, expect.stringMatching(both)]);
});

test('older rules do not excuse a changed outcome', async () => {
  const [folder, { run }] = [scratch(), entryOf('budget-failed')];
  cpSync(join(PROJECTS, 'budget-failed', run), folder, { recursive: true });
  const file = join(folder, 'gap-report.json');
  writeFileSync(file, readFileSync(file, 'utf8').replace('"outcome": "failed"', '"outcome": "verified"'));
  expect(await cli(['replay', folder])).toMatchObject({ code: 1, stdout: expect.stringContaining('DIFFERENT') });
});
