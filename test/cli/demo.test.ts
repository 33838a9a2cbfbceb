import { expect, test } from 'vitest';
import { expectOutcome } from '../support/production.js';
import { cli } from '../support/servers.js';

test.each([
  ['healthy', 0, 'verified', undefined],
  ['silence', 3, 'unproven', 'traffic:too_little_traffic'],
  ['stale-tag', 3, 'unproven', 'shop@1.9.0 in demo (with errors)'],
  ['errors', 5, 'failed', 'TypeError: cart is undefined'],
  ['quota', 3, 'unproven', 'tracker:errors_lost'],
  ['crash-loop', 5, 'failed', 'containers:crash_loop'],
])('demo %s exits %d', async (scenario, exit, outcome, why) => {
  const { code, stdout } = await cli(['demo', scenario, '--json'], {
    env: { HTTP_PROXY: 'http://127.0.0.1:1', SENTRY_RELEASE: 'not-the-demo' },
  });
  const document = JSON.parse(stdout);
  expectOutcome(document, outcome, why);
  expect([code, document.env]).toEqual([exit, 'demo']);
});
