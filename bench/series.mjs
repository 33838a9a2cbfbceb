// Big metrics pages: the parser alone, and the real CLI on 40 replicas of 20,000 series each, at the default interval.
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { parsePage } from '../dist/vendors/metrics/exposition.js';
import { measure, openTracker, report, scratch } from './support.mjs';

const NAME = 'http_requests_total';
const [REPLICAS, SERIES, INTERVAL_MS] = [40, 20_000, 2000];
/** Series that move between two scrapes, on each replica. */
const BUSY = 500;
const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'];

const line = (n, value) =>
  `${NAME}{method="${METHODS[n % 5]}",route="/api/area${Math.floor(n / 10) % 20}/page${Math.floor(n / 200) % 25}",status_code="${n % 10 < 5 ? 200 : 404}",tenant="t${Math.floor(n / 5000)}"} ${value}\n`;
const lines = (from, until, value) => Array.from({ length: until - from }, (_, n) => line(from + n, value)).join('');

/** The CPU time of the fastest of some parses, in seconds. */
function parseSeconds(series) {
  const page = Buffer.from(lines(0, series, 12_345)).toString();
  const times = Array.from({ length: 7 }, () => {
    const began = process.cpuUsage();
    if (parsePage(page, [NAME]).samples.get(NAME).length !== series) throw new Error('series were lost');
    const { user, system } = process.cpuUsage(began);
    return (user + system) / 1e6;
  });
  return Math.min(...times);
}

async function openReplicas(series) {
  const [startedAt, quiet, probes] = [Date.now() / 1000 - 86_400, Buffer.from(lines(BUSY, series, 7)), []];
  const server = createServer((request, response) => {
    if (!request.url.includes('/metrics')) return response.end(`ok ${probes.push(Date.now())}`);
    response.write(`process_start_time_seconds ${startedAt}\n`);
    const seconds = Math.floor(Date.now() / 1000 - startedAt);
    for (let n = 0; n < BUSY; n += 1) response.write(line(n, n % 10 < 5 ? seconds : 7));
    return response.end(quiet);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    probes,
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function verifyReplicas(series) {
  const [cwd, tracker, apps] = [scratch(), await openTracker(), await openReplicas(series)];
  for (const dataset of Object.keys(tracker.lagMs)) tracker.lagMs[dataset] = 0;
  tracker.addEvent({ release: 'shop@2.0.0', environment: 'production', level: 'info', title: 'beacon' });
  const config = {
    ...{ release: 'shop@2.0.0', timeout: '3m', stableFor: '20s', probes: [{ url: `${apps.url}/healthz` }] },
    traffic: { metrics: { urls: Array.from({ length: REPLICAS }, (_, n) => `${apps.url}/${n}/metrics`) } },
    tracker: { sentry: { url: tracker.url, org: 'acme', project: 'shop' }, settle: '1s' },
  };
  writeFileSync(join(cwd, 'prodproof.yaml'), JSON.stringify(config));
  const began = Date.now();
  const run = await measure(['verify', '--out', 'out'], { cwd, env: { SENTRY_AUTH_TOKEN: tracker.token } });
  for (const server of [tracker, apps]) server.close();
  const log = readdirSync(join(cwd, 'out'), { recursive: true }).find((name) => name.endsWith('observations.jsonl'));
  const stored = readFileSync(join(cwd, 'out', log), 'utf8');
  const longestMs = Math.max(...apps.probes.slice(1).map((at, n) => at - apps.probes[n]));
  const missed = longestMs >= 1.5 * INTERVAL_MS || stored.includes('"kind":"pause"');
  const figure = `${run.code === 0 ? 'verified' : `exit ${run.code}`} in ${Math.round((run.endedAt - began) / 1000)} s, ${run.megabytes} MB, ${run.cpuSeconds.toFixed(1)} s of CPU, at most ${(longestMs / 1000).toFixed(2)} s between two probes, ${(stored.length / 1e6).toFixed(1)} MB of observations`;
  return { ...run, missed, figure };
}

const [few, many] = [parseSeconds(SERIES), parseSeconds(10 * SERIES)];
const perSecond = (10 * SERIES) / many;
report('Parsing', `${(perSecond / 1e6).toFixed(2)} million series a second`, 'at least 1 million', perSecond >= 1e6);
report('Parsing 200,000 series, against 20,000', `${(many / few).toFixed(1)}x`);

const [small, large] = [await verifyReplicas(SERIES / 10), await verifyReplicas(SERIES)];
report('40 replicas of 2,000 series', small.figure);
const holds = large.code === 0 && !large.missed && large.megabytes < 400;
report('40 replicas of 20,000 series', large.figure, 'verified, no probe missed, under 400 MB', holds);
const ratio = large.cpuSeconds / small.cpuSeconds;
report('Ten times the series', `${ratio.toFixed(1)}x the CPU time`, 'at most 10x', ratio <= 10);
