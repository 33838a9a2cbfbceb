import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ACCEPTED, refusedBy, ruling } from '../support/gating.js';
import { signedProject } from '../support/records.js';
import { cli, scratch } from '../support/servers.js';

let copy;
beforeAll(async () => {
  copy = await signedProject();
});

const linesIn = (out) => readFileSync(join(out, 'ledger.jsonl'), 'utf8').trim().split('\n').length;

test("CI's run comes into the ledger once, with its signature and attachments", async () => {
  const ci = copy();
  const laptop = (...args) => ci.cli(['import', ...args, '--out', 'laptop']);
  expect(await laptop(ci.folder, '--key', 'prodproof.pub')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Imported /),
  });
  expect(await laptop('.prodproof')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Already had /) });
  ci.edit((record) => Object.assign(record, { task: 'other' }));
  expect(await laptop(ci.folder)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already has another run'),
  });
  rmSync(join(ci.dir, '.prodproof'), { recursive: true });
  expect(linesIn(join(ci.dir, 'laptop'))).toBe(1);
  expect(await ruling(ci, '--strict', '--out', 'laptop', '--key', 'prodproof.pub')).toMatchObject(ACCEPTED);
});

test('an imported pass does not cover a later failure', async () => {
  const [ci, laptop] = [copy(), copy()];
  laptop.write(
    '.prodproof/ledger.jsonl',
    `${JSON.stringify({ ...ci.document, outcome: 'failed', run: 'later', document: '', ran_at: new Date().toISOString() })}\n`,
  );
  expect((await laptop.cli(['import', ci.folder])).code).toBe(0);
  expect(await ruling(laptop, laptop.folder)).toMatchObject(refusedBy('latest', 'was failed'));
});

test.each([
  ['not by this key', ['--key', 'other.pub'], () => {}],
  ['no such file', [], ({ folder }) => rmSync(join(folder, 'observations.jsonl'))],
  [
    'does not match the observations',
    [],
    ({ edit }) => edit((record) => Object.assign(record, { ran_at: new Date().toISOString() })),
  ],
  ['no usable name', [], ({ edit }) => edit((record) => Object.assign(record, { run: '../x' }))],
  ['holds no run', [], ({ file }) => rmSync(file)],
])('nothing is imported if it says "%s"', async (message, args, spoil) => {
  const ci = copy();
  spoil(ci);
  const { code, stderr } = await ci.cli(['import', ci.folder, '--out', 'laptop', ...args]);
  expect([code, stderr, existsSync(join(ci.dir, 'laptop'))]).toEqual([2, expect.stringContaining(message), false]);
});

test('the runs of a released version can be imported', async () => {
  const out = scratch();
  const { code, stderr } = await cli(['import', resolve('test/fixtures/prodproof-1'), '--out', out]);
  expect([code, stderr, linesIn(out)]).toEqual([0, '', 5]);
});
