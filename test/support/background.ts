// Runs in the background, as tests start, watch and kill them.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cleanUp, until } from './servers.js';

const claimsIn = (out) => (existsSync(out) ? readdirSync(out).filter((name) => name.startsWith('.running.')) : []);

/** The processes that have a run in `out`. Each was started by the test that owns the folder. */
export const ownersIn = (out) => [
  ...new Set(claimsIn(out).flatMap((name) => Number(name.split('.').at(-1).split('-')[1]) || [])),
];

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export async function killRuns(out, signal = 'SIGKILL') {
  const owners = ownersIn(out).filter((pid) => pid !== process.pid && isAlive(pid));
  for (const pid of owners) process.kill(pid, signal);
  await until(() => !owners.some(isAlive), 'the processes to end');
}

export const killRunsAfterTest = (out) => cleanUp(() => killRuns(out));

export const observationsOf = (out, run) => readFileSync(join(out, run, 'observations.jsonl'), 'utf8');
