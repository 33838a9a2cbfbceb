import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cli, scratch } from '../support/servers.js';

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
