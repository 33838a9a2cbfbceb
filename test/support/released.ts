// Real runs of released versions. They are never edited: every later release must open them whole.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { scratch } from './servers.js';

export const FIXTURES = resolve('test/fixtures');

export const linesOf = (file) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** Each is an `--out` folder. Those of the `-projects` sets also have the config that their runs were made under. */
const OUTS = readdirSync(FIXTURES, { recursive: true })
  .filter((file) => /^prodproof-.*ledger\.jsonl$/.test(file))
  .map((file) => join(FIXTURES, dirname(file)))
  .sort();

/** Each run that has a verdict. */
export const RELEASED_RUNS = OUTS.flatMap((out) =>
  linesOf(join(out, 'ledger.jsonl')).map((entry, index, all) => ({
    name: `${relative(FIXTURES, out)}${all.length > 1 ? ` #${index + 1}` : ''}`,
    out,
    entry,
    folder: join(out, entry.run),
    isNewest: index === all.length - 1,
  })),
);

/** A copy of a project to work in. */
export function copyOf(project) {
  const out = scratch();
  cpSync(join(FIXTURES, project), out, { recursive: true });
  const run = readdirSync(out).findLast((name) => /^\d{8}T/.test(name));
  return { out, run, folder: join(out, run) };
}
