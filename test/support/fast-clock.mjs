// Preloaded into prodproof, it skips the waits of a run: whenever no request or file operation is in flight, the clock jumps
// to the next timer. Work still takes its real time, so a busy machine changes no verdict. See fast-time.mjs.
import { subscribe } from 'node:diagnostics_channel';
import { systemClock } from '../../dist/run/poller.js';
import { openSkippedTime } from './fast-time.mjs';

const [realNow, timers, requests] = [Date.now, new Set(), new Set()];
let isTicking = false;

const isBusy = () => requests.size > 0 || process.getActiveResourcesInfo().some((kind) => kind.startsWith('FSReq'));

function install(skipped) {
  let skippedMs = skipped.read();
  Date.now = () => realNow() + skippedMs;

  function tick() {
    let next;
    for (const timer of timers) if (!next || timer.at < next.at) next = timer;
    isTicking = next !== undefined;
    if (!next) return;
    const waitMs = next.at - Date.now();
    if (waitMs > 0 && isBusy()) return void setTimeout(tick, 1);
    if (waitMs > 0) {
      skippedMs += Math.ceil(waitMs);
      skipped.write(skippedMs);
    }
    timers.delete(next);
    next.action();
    setImmediate(tick);
  }

  systemClock.after = (ms, action) => {
    const timer = { at: Date.now() + ms, action };
    timers.add(timer);
    if (!isTicking) setImmediate(tick);
    isTicking = true;
    return () => timers.delete(timer);
  };
  subscribe('undici:request:create', ({ request }) => requests.add(request));
  for (const end of ['trailers', 'error'])
    subscribe(`undici:request:${end}`, ({ request }) => requests.delete(request));
}

// `wait` stays on real time, as the files do by which it tells that a run's process is alive.
if (['verify', 'take-up'].includes(process.argv[2])) install(openSkippedTime(process.env.FAST_CLOCK));
