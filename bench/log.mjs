// The access-log source over 3.6 million lines in each format, every one with a path of its own.
import { appendFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfig } from '../dist/config/load.js';
import { inspect } from '../dist/run/inspect.js';
import { report, scratch } from './support.mjs';

const LINES = 3_600_000;
const agent = (n) =>
  `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.${n % 500}.0 Safari/537.36`;
const stamp = (at) => new Date(at).toUTCString().replace(/^.*?(\d\d) (\w+) (\d+) (\S+) GMT/, '$1/$2/$3:$4 +0000');
const FORMATS = {
  combined: (n, _, time) =>
    `203.0.113.7 - - [${time}] "GET /products/${n}?ref=mail HTTP/1.1" 200 5120 "https://shop.example.com/" "${agent(n)}"\n`,
  json: (n, at) =>
    `{"msec":${at / 1000},"method":"GET","status":200,"bytes":5120,"uri":"/products/${n}?ref=mail","ua":"${agent(n)}","request_time":0.012,"upstream_status":"200","cache":"","release":"shop@2.0.0"}\n`,
};
const path = join(scratch(), 'access.log');

async function readAll(role = 'traffic') {
  const config = {
    release: 'shop@2.0.0',
    probes: [{ url: 'http://127.0.0.1:1/healthz' }],
    traffic: { accessLog: { path } },
    tracker: { sentry: { url: 'http://127.0.0.1:1', org: 'a', project: 'b' } },
  };
  return inspect(await loadConfig(config, { env: {} }), async ({ sources, read }) => {
    const [began, before] = [performance.now(), process.cpuUsage()];
    let lines = 0;
    for (let caughtUp = false; !caughtUp; ) {
      const seen = await read(sources.find((source) => source.role === role));
      for (const { status, count } of seen.batches.flatMap(({ rows }) => rows)) if (status === 200) lines += count;
      caughtUp = role === 'baseline' || seen.batches.length === 0;
    }
    const { user, system } = process.cpuUsage(before);
    return { lines, ms: performance.now() - began, cpuMs: (user + system) / 1000 };
  });
}

function write(line, lines) {
  for (let done = 0; done < lines; done += 5000) {
    const at = Date.now() - 800_000 + (done / 5000) * 1000;
    const time = stamp(at);
    appendFileSync(path, Array.from({ length: 5000 }, (_, n) => line(done + n, at, time)).join(''));
  }
}

for (const [name, line] of Object.entries(FORMATS)) {
  writeFileSync(path, '');
  write(line, LINES);
  const { lines, cpuMs } = await readAll();
  const rate = Math.round(lines / cpuMs) * 1000;
  report(
    `Access log, ${name}: lines a second of CPU`,
    rate.toLocaleString('en'),
    'at least 300,000',
    lines === LINES && rate >= 300_000,
  );
  const past = await readAll('baseline');
  report(
    '  read as the baseline',
    `${(past.ms / 1000).toFixed(1)} s`,
    'within 15 s',
    past.lines === LINES && past.ms <= 15_000,
  );
}
report('Peak memory over both logs', `${Math.round(process.resourceUsage().maxRSS / 1024)} MB`);

for (const [name, bytes] of [
  ['small', 0],
  ['5 GB', 5 * 2 ** 30],
]) {
  writeFileSync(path, '');
  truncateSync(path, bytes);
  write(FORMATS.combined, 5000);
  report(`Opening a ${name} log (sparse) with 5,000 lines in the window`, `${(await readAll()).ms.toFixed(0)} ms`);
}
