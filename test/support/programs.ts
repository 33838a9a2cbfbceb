// Real programs for test/real. A missing one fails the test, and is never skipped.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, openSync, readFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { cleanUp, scratch, until } from './servers.js';

export function which(name) {
  const found = [resolve('.tools/bin'), ...process.env.PATH.split(delimiter), '/usr/sbin']
    .map((folder) => join(folder, name))
    .find(existsSync);
  if (!found) throw new Error(`${name} is not installed: run scripts/install-tools.sh`);
  return found;
}

export function run(name, args, { input = '', ...options } = {}) {
  const running = promisify(execFile)(which(name), args, {
    env: { HOME: process.env.PRODPROOF_SCRATCH, PATH: process.env.PATH },
    ...options,
  });
  running.child.stdin.on('error', () => {}).end(input);
  return running;
}

/** Starts a server, waits until `isReady`, and stops it when the file's tests are done. */
export async function daemon(name, args, isReady, { signal = 'SIGKILL', limitMs = 90_000 } = {}) {
  const log = join(scratch(), `${name}.log`);
  const child = spawn(which(name), args, {
    stdio: ['ignore', openSync(log, 'a'), openSync(log, 'a')],
    env: { PATH: process.env.PATH },
  });
  const exited = once(child, 'exit');
  const stop = (how = signal) => child.kill(how) && exited;
  cleanUp(stop);
  await until(
    () => {
      if (child.exitCode !== null) throw new Error(`${name} ended:\n${readFileSync(log, 'utf8').slice(-2000)}`);
      return Promise.resolve(isReady()).catch(() => false);
    },
    name,
    limitMs,
  );
  return { child, stop };
}
