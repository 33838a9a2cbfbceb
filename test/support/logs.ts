// A run's source that reads a log.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Production } from './production.js';

export * from './log-lines.js';

/** `read(lines, view)` appends the lines first. `counts` are its rows by failure, or else by status. */
export async function logOf(lines, accessLog = {}, more = {}) {
  const world = await Production.open();
  const file = join(world.dir, 'access.log');
  const textOf = (some) => some.map((line) => `${line}\n`).join('');
  writeFileSync(file, textOf(lines));
  Object.assign(world.config, more, { traffic: { ...more.traffic, accessLog: { path: file, ...accessLog } } });
  const read = await world.source('log:0');
  return async (added = [], view = {}) => {
    appendFileSync(file, textOf(added));
    const seen = await read(view);
    const counts = {};
    for (const { status, failure, count } of seen.batches?.flatMap(({ rows }) => rows) ?? [])
      counts[failure ?? status] = (counts[failure ?? status] ?? 0) + count;
    return { ...seen, counts, rows: seen.batches?.flatMap(({ rows }) => rows) };
  };
}

export const readLog = async (...given) => (await logOf(...given))();
