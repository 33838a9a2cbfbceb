import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { killRunsAfterTest, observationsOf } from '../support/background.js';
import { shareFastTime } from '../support/fast-time.mjs';
import { criterion, expectOutcome, Production, RELEASE } from '../support/production.js';
import { cli } from '../support/servers.js';

const MINUTE_MS = 60_000;

test('with the defaults, 2 requests a minute verify after 2.5 hours, through one kill', {
  timeout: 600_000,
}, async () => {
  const world = await Production.open();
  const { probes, containers, traffic, tracker } = world.config;
  world.config = { probes, containers, traffic: { metrics: traffic.metrics }, tracker: { sentry: tracker.sentry } };
  world.save();
  killRunsAfterTest(world.out);
  const time = shareFastTime(join(world.dir, 'clock'));
  onTestFinished(time.stop);
  const began = Date.now();
  const minutesAt = (at) => (at - began) / MINUTE_MS;

  let [served, verifier] = [0];
  world.onServe = (path) => {
    if (path !== '/metrics') return;
    for (; served + 1 <= 2 * minutesAt(Date.now()); served += 1) world.serve('/checkout');
    if (minutesAt(Date.now()) > 60) verifier.kill('SIGKILL');
  };
  const options = { cwd: world.dir, env: { ...world.env, ...time.env } };
  const onSpawn = (child) => {
    verifier = child;
  };
  const killed = await cli(['verify', '--release', RELEASE, '--timeout', '4h'], { ...options, onSpawn });
  expect(killed.code, killed.stderr).toBeNull();
  time.skip(20 * MINUTE_MS);

  const { code, stdout, stderr } = await cli(['wait', '--json', '--timeout', '9m'], options);
  expect(stderr).toContain('Taking the run up');
  const document = JSON.parse(stdout);
  expectOutcome(document, 'verified');
  // On the fast clock: 150 minutes for 300 requests, those of the 20 in between too, and 3 to settle.
  expect(minutesAt(Date.parse(document.ran_at))).toBeGreaterThanOrEqual(153);
  expect(minutesAt(Date.parse(document.ran_at))).toBeLessThan(165);
  const { requests } = criterion(document, 'traffic').evidence;
  expect([code, requests >= 300, requests <= served]).toEqual([0, true, true]);
  expect(observationsOf(world.out, document.run).split('"resumed"')).toHaveLength(2);
  expect((await cli(['replay', join(world.out, document.run)])).code).toBe(0);
});
