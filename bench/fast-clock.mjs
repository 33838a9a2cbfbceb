// Makes the clock and the polling timers of a process run fast. Deadlines of requests stay in real time.
import { appendFileSync } from 'node:fs';

const [origin, speed] = process.env.FAST_CLOCK.split(' ').map(Number);
const [realNow, realTimeout] = [Date.now, setTimeout];
Date.now = () => Math.round(origin + (realNow() - origin) * speed);
globalThis.setTimeout = (action, ms = 0, ...args) => realTimeout(action, ms / speed, ...args);

if (process.env.CPU_LOG) {
  const log = () =>
    appendFileSync(process.env.CPU_LOG, `${JSON.stringify({ at: Date.now(), ...process.cpuUsage() })}\n`);
  setInterval(log, 60_000 / speed).unref();
}
