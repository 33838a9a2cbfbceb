// One case: deploys a release with a fault, sends traffic, and has `verify` judge it.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { until } from '../support/servers.js';
import { FAULTS } from './faults.js';
import { statusOf } from './load.js';
import { editConfig, LIMITS, OLD_RELEASE, PATIENCE_MS } from './set-up.js';

const RELEASE = 'shop@2.0.0';
const PER_SECOND = { users: 80, usersOnRealTimers: 10, monitors: 0.5, manyMonitors: 80 };
/** A run that ends unproven takes its whole timeout. Any other ends as soon as it can. */
const TIMEOUT = { unproven: '18s', other: '2m' };

async function leaveKnownException(site) {
  await site.deploy(OLD_RELEASE, 'exception');
  expect(await statusOf(`${site.url}/checkout`)).toBe(500);
  await until(() => site.tracker.rows.errors.some(({ level }) => level !== 'info'), 'the old error', PATIENCE_MS);
  await site.stop();
  // Sentry keeps whole seconds, and the error must lie before the deploy.
  await sleep(2000);
}

/** These sources cannot tell monitors from users, so their rate has to be given. */
const RATE_OF_MONITORS = { sessions: 'traffic.backgroundPerMinute', "proxy's metrics": 'traffic.monitorsPerMinute' };

function settingsFor({ stack }, { budget, onlyMonitors }) {
  const rateKey = RATE_OF_MONITORS[stack.traffic];
  return {
    ...(budget && stack.limit === 'no errors' && LIMITS.budget),
    ...(onlyMonitors && rateKey && { [rateKey]: PER_SECOND.manyMonitors * 60 }),
  };
}

/** Whether the run that writes to `out` has seen the release answer. */
export const hasProbed = (out) =>
  readdirSync(out)
    .map((run) => join(out, run, 'observations.jsonl'))
    .some((file) => existsSync(file) && readFileSync(file, 'utf8').includes('"answer":"expected"'));

/** Returns the document, and the counts of the users and monitors. `expected` only sets how long the run may take. */
export async function deployAndVerify(site, name, expected) {
  const [fault, { realTimers }] = [FAULTS[name], site.stack];
  await site.rewind();
  if (fault.oldReleaseHadIt) await leaveKnownException(site);
  editConfig(site, settingsFor(site, fault), 'case.yaml');
  const since = await site.deploy(fault.staleTag ? OLD_RELEASE : RELEASE, fault.app);

  const out = site.recordsFolder(name);
  const timeout = realTimers ? [] : ['--timeout', TIMEOUT[expected] ?? TIMEOUT.other];
  let ended = false;
  const verifying = site
    .prodproof(
      ...['verify', '--config', 'case.yaml', '--release', RELEASE, '--since', since.toISOString()],
      ...['--out', out, '--json', ...timeout],
    )
    .finally(() => {
      ended = true;
    });
  const waitFor = (holds, what) => until(() => ended || holds(), what, PATIENCE_MS);

  if (fault.crashAfter || fault.onlyMonitors) await waitFor(() => hasProbed(out), 'the release to be seen live');
  const monitors = site.sendMonitors(fault.onlyMonitors ? PER_SECOND.manyMonitors : PER_SECOND.monitors);
  const perSecond = fault.onlyMonitors ? 0 : realTimers ? PER_SECOND.usersOnRealTimers : PER_SECOND.users;
  const users = site.sendUsers({ perSecond, checkoutEvery: fault.checkoutEvery });
  if (fault.crashAfter) {
    await waitFor(() => users.total >= fault.crashAfter, 'the users before the crash');
    await site.crash();
  }

  const { stdout, stderr } = await verifying;
  await site.stop();
  expect(stdout, stderr).not.toBe('');
  return { document: JSON.parse(stdout), users, monitors };
}
