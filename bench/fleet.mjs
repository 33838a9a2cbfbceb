// Time to the verdict of the real CLI, for one service and for fleets, against loopback servers on the same machine.
// Each service gets 25 requests a second from the verifier's first request on, and the tracker lags 2 s.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { measure, openApps, openTracker, report, scratch } from './support.mjs';

const [REQUESTS, PER_SECOND, LAG_MS] = [300, 25, 2000];
const EARLIEST_MS = (REQUESTS / PER_SECOND) * 1000 + LAG_MS;

async function verifyFleet(services, interval = '500ms', ownProjects = false) {
  const [cwd, tracker] = [scratch(), await openTracker(ownProjects && 300)];
  const projectOf = (index) => (ownProjects ? `app-${index}` : 'shop');
  for (const dataset of Object.keys(tracker.lagMs)) tracker.lagMs[dataset] = LAG_MS;
  let [began, appRequests] = [undefined, 0];
  const onRequest = () => {
    appRequests += 1;
    if (began) return;
    began = Date.now();
    for (let index = 0; index < services; index += 1)
      tracker
        .inboxOf(projectOf(index))
        .addEvent({ release: `app-${index}@2.0.0`, environment: 'production', level: 'info', title: 'beacon' });
  };
  const apps = await openApps(() => Math.floor(((Date.now() - began) / 1000) * PER_SECOND), onRequest);
  mkdirSync(join(cwd, 'fleet'));
  for (let index = 0; index < services; index += 1) {
    if (ownProjects) tracker.projects.push({ id: String(100 + index), slug: projectOf(index) });
    const config = {
      ...{ service: `app-${index}`, release: `app-${index}@2.0.0`, timeout: '3m', interval, stableFor: '1s' },
      probes: [{ url: `${apps.url}/${index}/healthz` }],
      traffic: { minRequests: REQUESTS, metrics: { urls: [`${apps.url}/${index}/metrics`] } },
      tracker: { sentry: { url: tracker.url, org: 'acme', project: projectOf(index) }, settle: '1s' },
    };
    writeFileSync(join(cwd, 'fleet', `${index}.json`), JSON.stringify(config));
  }
  const run = await measure(['verify', '--config', 'fleet'], { cwd, env: { SENTRY_AUTH_TOKEN: tracker.token } });
  for (const server of [tracker, apps]) server.close();
  if (run.code !== 0) throw new Error(run.stderr.slice(-3000));
  const testEvents = tracker.rows.errors.filter(({ environment }) => environment === 'prodproof').length;
  const ratio = (run.endedAt - began) / EARLIEST_MS;
  const figure = `${ratio.toFixed(2)}x, ${run.megabytes} MB, ${run.cpuSeconds.toFixed(1)} s of CPU, ${appRequests} requests to the apps and ${tracker.reads} to Sentry, ${testEvents} test events`;
  return { ...run, ratio, figure, requests: appRequests + tracker.reads };
}

const one = await verifyFleet(1);
report('One service, over the earliest possible moment', one.figure, 'at most 1.1x', one.ratio <= 1.1);
const fifty = await verifyFleet(50);
report('50 services', fifty.figure, 'at most 1.5x, under 300 MB', fifty.ratio <= 1.5 && fifty.megabytes < 300);
const apart = await verifyFleet(50, '500ms', true);
report(
  "50 services in 50 projects, with Sentry's limits and 300 ms of latency",
  apart.figure,
  'at most 1.5x',
  apart.ratio <= 1.5,
);
// At 500 ms, 500 services need more than one core, and the figure would be the machine's. 2 s is the default interval.
const [small, large] = [await verifyFleet(50, '2s'), await verifyFleet(500, '2s')];
report('50 services, every 2 s', small.figure);
const linear = large.megabytes <= 10 * small.megabytes && large.requests <= 10 * small.requests;
report('500 services, every 2 s', large.figure, 'at most 10x the memory and requests of 50', linear);
