// The old release serves users once. Each case is then a deploy that has just that as its past.
import { cpSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { until } from '../../support/servers.js';
import { editConfig, OLD_RELEASE, PATIENCE_MS } from '../set-up.js';
import { CASES, NOISE } from './cases.js';

export const RELEASE = 'shop@2.0.0';
/** For the SDK's last flush and Prometheus's last scrape. Sentry and some logs also keep only whole seconds. */
const QUIET_MS = 3000;
/** With no baseline yet, the noise needs a budget, and its issue is new. */
const FIRST_RUN = { 'errors.budget': '5%', 'errors.failOnNew': false };

export async function verify(site, { release = RELEASE, since, out, timeout = '8m' }, ...flags) {
  const { stdout, stderr } = await site.prodproof(
    ...['verify', '--release', release, '--since', since.toISOString(), '--timeout', timeout],
    ...['--out', out, '--json', ...flags],
  );
  expect(stdout, stderr).not.toBe('');
  return { document: JSON.parse(stdout), stderr };
}

/** Returns the answers that the users got, and the folder of records. `meanwhile` runs while they come. */
export async function servePast(site, env, meanwhile) {
  const { crowd, pastRequests } = site.stack;
  await site.rewind();
  const [since, out] = [await site.deploy(OLD_RELEASE, '', env), site.recordsFolder('past')];
  // With no start time, what an app holds at its first scrape is no part of a baseline.
  await site.prometheus?.scraped('shop');
  const users = site.sendCrowd(crowd);
  await meanwhile?.(site);
  if (site.stack.baseline === 'run') {
    editConfig(site, { ...FIRST_RUN, 'traffic.minRequests': pastRequests }, 'first.yaml');
    const { document, stderr } = await verify(site, { release: OLD_RELEASE, since, out }, '--config', 'first.yaml');
    expect(document.outcome, stderr).toBe('verified');
  }
  await until(() => users.total >= pastRequests, 'the users of the old release', 2 * PATIENCE_MS);
  await users.stop();
  await sleep(QUIET_MS);
  await site.stop();
  site.keepPast();
  return { answers: users.answers, out };
}

/** Returns the document, the text for people, and the answers that users got from the new release, with their share of all. */
export async function deployAndCompare(site, past, name) {
  const { app, env, canary } = CASES[name];
  await site.rewind();
  const out = site.recordsFolder(name);
  cpSync(past.out, out, { recursive: true });
  if (canary) await site.deploy(OLD_RELEASE, '', NOISE);
  const since = await site[canary ? 'deployCanary' : 'deploy'](RELEASE, app, { ...NOISE, ...env });
  site.sendMonitors(0.5);
  const { answers } = site.sendCrowd(site.stack.crowd);
  const run = await verify(site, { since, out }, ...(canary ? ['--alongside', OLD_RELEASE] : []));
  await site.stop();
  const ours = answers.filter(({ release }) => release !== OLD_RELEASE);
  return { ...run, ours, share: ours.length / answers.length };
}
