// The old release serves users once. Each case is then a deploy that has just that as its past.
import { cpSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { scratch, until } from '../../support/servers.js';
import { editConfig, OLD_RELEASE, PATIENCE_MS } from '../set-up.js';
import { NOISE, pathOf } from './cases.js';

export const RELEASE = 'shop@2.0.0';
const CROWD = { perSecond: 500, mostInFlight: 28, pathOf };
/** A thinner past is so uncertain that an unchanged rate can take tens of thousands of requests to verify. */
const PAST_REQUESTS = 8000;
/** For the SDK's last flush and Prometheus's last scrape. Sentry and some logs also keep only whole seconds. */
const QUIET_MS = 3000;
/** With no baseline yet, the noise needs a budget, and its issue is new. */
const FIRST_RUN = {
  compare: null,
  'errors.budget': '5%',
  'errors.failOnNew': false,
  'traffic.minRequests': PAST_REQUESTS,
};

async function verify(site, release, since, out, ...flags) {
  const { stdout, stderr } = await site.prodproof(
    ...['verify', '--release', release, '--since', since.toISOString(), '--timeout', '8m'],
    ...['--out', out, '--json', ...flags],
  );
  expect(stdout, stderr).not.toBe('');
  return { document: JSON.parse(stdout), stderr };
}

/** Returns the answers that the users got, and the folder of records. */
export async function servePast(site) {
  await site.rewind();
  const [since, out] = [await site.deploy(OLD_RELEASE, '', NOISE), scratch()];
  // With no start time, what an app holds at its first scrape is no part of a baseline.
  await site.prometheus?.scraped('shop');
  const users = site.sendCrowd(CROWD);
  if (site.stack.baseline === 'run') {
    editConfig(site, FIRST_RUN, 'first.yaml');
    const { document, stderr } = await verify(site, OLD_RELEASE, since, out, '--config', 'first.yaml');
    expect(document.outcome, stderr).toBe('verified');
  }
  await until(() => users.total >= PAST_REQUESTS, 'the users of the old release', 2 * PATIENCE_MS);
  await users.stop();
  await sleep(QUIET_MS);
  await site.stop();
  site.keepPast();
  return { answers: users.answers, out };
}

/** Returns the document, the text for people, and the answers that users got from the new release, with their share of all. */
export async function deployAndCompare(site, past, { app, env, canary }) {
  await site.rewind();
  const out = scratch();
  cpSync(past.out, out, { recursive: true });
  if (canary) await site.deploy(OLD_RELEASE, '', NOISE);
  const since = await site[canary ? 'deployCanary' : 'deploy'](RELEASE, app, { ...NOISE, ...env });
  site.sendMonitors(0.5);
  const { answers } = site.sendCrowd(CROWD);
  const run = await verify(site, RELEASE, since, out, ...(canary ? ['--alongside', OLD_RELEASE] : []));
  await site.stop();
  const ours = answers.filter(({ release }) => release !== OLD_RELEASE);
  return { ...run, ours, share: ours.length / answers.length };
}
