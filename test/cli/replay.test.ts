import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { decide } from '../../src/core/decide.js';
import { readObservations } from '../../src/store/observation-log.js';
import { documentFileOf, observationsBeside, readDocument } from '../../src/store/stored-run.js';
import { cli, scratch } from '../support/servers.js';

const FIXTURES = 'test/fixtures/prodproof-1';

/** Real runs in the stored format. They are never edited: every later release must open them whole. */
test.each(readdirSync(FIXTURES).filter((name) => name !== 'ledger.jsonl'))(
  'the stored run %s opens whole, and is judged as it was',
  async (name) => {
    const file = documentFileOf(join(FIXTURES, name));
    const [document, { policy, observations, endedAt }] = [
      await readDocument(file),
      await readObservations(observationsBeside(file)),
    ];
    const lines = readFileSync(observationsBeside(file), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(policy).toMatchObject({ ...lines[0].policy, rules: 1 });
    expect(observations.map(({ source, at }) => [source, at])).toEqual(
      lines.slice(1, -1).map(({ source, at }) => [source, at]),
    );
    expect(decide(policy, observations, endedAt).outcome).toBe(document.outcome);
  },
);

describe.concurrent('replay', () => {
  test.each([
    ['verified', /live since[\s\S]*the test event came back[\s\S]*VERIFIED/],
    ['refused', /UNPROVEN[\s\S]*shop@1\.9\.0/],
  ])('tells the story of the shipped %s run', async (name, story) => {
    expect(await cli(['replay', resolve('examples/runs', name)])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(story),
    });
  });

  test.each([
    ['a source is removed', (text) => text.replace(/.*"source":"sentry:errors".*\n/g, ''), 'DIFFERENT'],
    ['the end is cut off', (text) => text.slice(0, -8), 'truncated'],
    ['a count is no number', (text) => text.replace('"stored":0', '"stored":null'), 'stored is wrong'],
  ])('exits 1 when %s', async (_, spoil, message) => {
    const folder = scratch();
    cpSync('examples/runs/verified', folder, { recursive: true });
    const file = join(folder, 'observations.jsonl');
    writeFileSync(file, spoil(readFileSync(file, 'utf8')));
    const { code, stdout, stderr } = await cli(['replay', folder]);
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(message)]);
  });
});
