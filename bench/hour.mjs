// A one-hour run of the real CLI against loopback servers, on a clock that runs 60 times as fast.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { measure, openApps, openTracker, report, scratch } from './support.mjs';

const FAST_CLOCK = `${Date.now()} 60`;
process.env.FAST_CLOCK = FAST_CLOCK;
await import('./fast-clock.mjs');

const [cwd, began] = [scratch(), Date.now()];
const tracker = await openTracker();
const app = await openApps(() => Math.floor((Date.now() - began) / 20));
const users = setInterval(
  () =>
    tracker.add('sessions', {
      release: 'shop@2.0.0',
      environment: 'production',
      'session.status': 'healthy',
      quantity: 500,
    }),
  200,
);
const config = {
  timeout: '1h',
  probes: [{ url: `${app.url}/healthz` }],
  traffic: { minRequests: 1e9, metrics: { urls: [`${app.url}/metrics`] } },
  tracker: { sentry: { url: tracker.url, org: 'acme', project: 'shop' } },
};
writeFileSync(join(cwd, 'prodproof.yaml'), JSON.stringify(config));
const env = { SENTRY_AUTH_TOKEN: tracker.token, FAST_CLOCK, CPU_LOG: join(cwd, 'cpu.jsonl') };
const run = await measure(['verify', '--release', 'shop@2.0.0'], {
  cwd,
  env,
  preload: [new URL('fast-clock.mjs', import.meta.url).href],
});
clearInterval(users);
for (const server of [tracker, app]) server.close();
if (run.code !== 3) throw new Error(run.stderr);

const lines = (file) =>
  readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const cpu = lines(env.CPU_LOG);
const probes = lines(join(cwd, dirname(run.stdout.trim()), 'observations.jsonl')).filter(
  ({ kind }) => kind === 'probe',
);
function msPerPoll(from, to) {
  const polls = probes.filter(({ at }) => at >= cpu[from].at && at < cpu[to].at).length;
  return (cpu[to].user + cpu[to].system - cpu[from].user - cpu[from].system) / 1000 / polls;
}
const [early, late] = [msPerPoll(5, 20), msPerPoll(cpu.length - 17, cpu.length - 2)];
report(`One hour, ${probes.length} polls: peak memory`, `${run.megabytes} MB`, 'under 200 MB', run.megabytes < 200);
report(
  'CPU for a poll of all sources, minutes 5-20 and 44-59',
  `${early.toFixed(1)} ms and ${late.toFixed(1)} ms`,
  'no growth beyond noise (15%)',
  late <= early * 1.15,
);
