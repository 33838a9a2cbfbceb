// The time that fast-clock.mjs has skipped. It is kept in a file, so that the stand-ins and a later process share it.
import { openSync, readSync, writeFileSync, writeSync } from 'node:fs';

export function openSkippedTime(file) {
  const [descriptor, value] = [openSync(file, 'r+'), new Float64Array(1)];
  return {
    read: () => readSync(descriptor, value, 0, 8, 0) && value[0],
    write: (ms) => writeSync(descriptor, Float64Array.of(ms), 0, 8, 0),
  };
}

/** Puts this process on the clock of any prodproof that is started with `env`, until `stop`. */
export function shareFastTime(file) {
  writeFileSync(file, new Float64Array(1));
  const [skipped, realNow] = [openSkippedTime(file), Date.now];
  Date.now = () => realNow() + skipped.read();
  return {
    env: { FAST_CLOCK: file, NODE_OPTIONS: `--import ${new URL('fast-clock.mjs', import.meta.url)}` },
    skip: (ms) => skipped.write(skipped.read() + ms),
    stop: () => Object.assign(Date, { now: realNow }),
  };
}
