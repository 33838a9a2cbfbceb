// A made-up access log of a shop, and `backtest` on it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BROWSER } from './logs.js';
import { cli, scratch } from './servers.js';

export const START = Date.parse('2025-03-04T00:00:00Z');
export const minute = (count) => START + count * 60_000;
export const time = (count) => new Date(minute(count)).toISOString().replace('.000', '');

const routeOf = (n) => (n % 13 === 0 ? '/checkout' : n % 3 === 0 ? '/search' : `/products/${n % 500}`);

/** Two requests a second between these minutes. `change(n, minutes)` gives a request's other fields. */
export function linesOf(from, until, change = () => null) {
  const lines = [];
  for (let n = from * 120; n < until * 120; n += 1) {
    const usual = { method: 'GET', status: 200, uri: routeOf(n), ua: BROWSER, bytes: 5000 + (n % 700) };
    const timing = { msec: (START + n * 500 + 7) / 1000, request_time: (80 + ((n * 37) % 41)) / 1000 };
    lines.push(`${JSON.stringify({ ...timing, ...usual, ...change(n, n / 120) })}\n`);
  }
  return lines.join('');
}

/** `files` are written into a new folder. With `--json`, `moments` are the lines that were printed. */
export async function backtestOf(files, args, options = {}) {
  const cwd = scratch();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const result = await cli(['backtest', ...args], { cwd, ...options });
  const lines = args.includes('--json') ? result.stdout.split('\n').filter(Boolean) : [];
  return { ...result, moments: lines.map((line) => JSON.parse(line)) };
}

export const at = (...minutes) => minutes.flatMap((count) => ['--at', time(count)]);
