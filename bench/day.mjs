// A 24-hour run of the real CLI with its defaults, against loopback servers, on a clock that skips the waits.
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shareFastTime } from '../test/support/fast-time.mjs';
import { LIMITS, listen, measure, openTracker, report, scratch } from './support.mjs';

const [MINUTE_MS, HOUR_MS, ROUTES, PER_MINUTE] = [60_000, 3_600_000, 30, 6000];
const TAGS = { release: 'shop@2.0.0', environment: 'production' };

/** It has enough requests after 23.5 hours. With `killAtHour`, a second process takes the run up then. */
async function day(killAtHour = Infinity) {
  const cwd = scratch();
  const time = shareFastTime(join(cwd, 'clock'));
  const [began, calls] = [Date.now(), []];
  let [minutes, verifier] = [0];
  const tracker = await openTracker(0, ({ pathname }) => {
    calls.push({ endpoint: pathname.split('/')[5], at: Date.now() });
    for (; began + minutes * MINUTE_MS <= Date.now(); minutes += 1)
      tracker.add('sessions', {
        ...TAGS,
        'session.status': 'healthy',
        quantity: PER_MINUTE,
        at: began + minutes * MINUTE_MS,
      });
  });
  const app = await listen((request, response) => {
    if (Date.now() - began > killAtHour * HOUR_MS) verifier?.kill('SIGKILL');
    if (!request.url.startsWith('/metrics')) return response.end('ok');
    const each = Math.floor((((Date.now() - began) / MINUTE_MS) * PER_MINUTE) / ROUTES);
    const series = Array.from(
      { length: ROUTES },
      (_, route) => `http_requests_total{path="/route-${route}",code="200"} ${each}\n`,
    );
    return response.end(`process_start_time_seconds ${began / 1000}\n${series.join('')}`);
  });
  const config = {
    ...{ release: TAGS.release, timeout: '24h', probes: [{ url: `${app.url}/healthz` }] },
    traffic: { minRequests: 23.5 * 60 * PER_MINUTE, metrics: { urls: [`${app.url}/metrics`] } },
    tracker: { sentry: { url: tracker.url, org: 'acme', project: 'shop' } },
  };
  writeFileSync(join(cwd, 'prodproof.yaml'), JSON.stringify(config));
  const [options, out] = [{ cwd, env: { SENTRY_AUTH_TOKEN: tracker.token, ...time.env } }, join(cwd, '.prodproof')];
  const onSpawn = (child) => {
    verifier = child;
  };
  let usage = await measure(['verify'], { ...options, onSpawn });
  verifier = undefined;
  const run = readdirSync(out).find((name) => /^\d/.test(name));
  if (usage.code === null) usage = await measure(['take-up', run, '--out', out], options);
  const hours = (Date.now() - began) / HOUR_MS;
  time.stop();
  const verdict = await measure(['wait', run], { cwd, env: {} });
  for (const server of [tracker, app]) server.close();
  if (verdict.code !== 0) throw new Error(verdict.stderr);
  return { ...usage, hours, calls, began, stored: statSync(join(out, run, 'observations.jsonl')).size / 2 ** 20 };
}

function busiestSecond(calls) {
  let [most, first] = [0, 0];
  for (const [last, { at }] of calls.entries()) {
    while (calls[first].at <= at - 1000) first += 1;
    most = Math.max(most, last - first + 1);
  }
  return most;
}

const { hours, megabytes, stored, cpuSeconds, calls, began } = await day();
report(`Verified after ${hours.toFixed(1)} hours`, `${cpuSeconds.toFixed(0)} s of CPU`);
report('Peak memory', `${megabytes} MB`, 'under 200 MB', megabytes < 200);
report('Observations', `${stored.toFixed(1)} MB`, 'under 20 MB', stored < 20);
const inHour = (hour) => calls.filter(({ at }) => Math.floor((at - began) / HOUR_MS) === hour).length;
report('Requests to Sentry', `${calls.length}: ${inHour(0)} in the first hour, and ${inHour(20)} in a late one`);
for (const endpoint of ['events', 'sessions', 'stats_v2']) {
  const [own, [limit]] = [calls.filter((call) => call.endpoint === endpoint), LIMITS[endpoint] ?? LIMITS.other];
  const most = busiestSecond(own);
  report(
    `  to ${endpoint}`,
    `${own.length}, at most ${most} in a second`,
    `at most half of ${limit}`,
    most <= limit / 2,
  );
}
const again = await day(20);
report(
  'Killed after 20 hours, and taken up',
  `verified after ${again.hours.toFixed(1)} hours, with ${again.megabytes} MB for the second process`,
  'under 200 MB',
  again.megabytes < 200,
);
