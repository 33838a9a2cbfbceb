// One log is played live through `verify`, and then backtested from the start of that run.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { gistOf } from '../../src/report/verdict.js';
import { BROWSER } from '../support/logs.js';
import { expectOutcome, Production } from '../support/production.js';

const line = (at, uri, status) => `${JSON.stringify({ msec: at / 1000, method: 'GET', status, uri, ua: BROWSER })}\n`;

test.each([
  ['a healthy release', 200, 'verified'],
  ['a release whose small route fails', 500, 'failed'],
])('%s gets the same verdict live and in a backtest', async (_, status, outcome) => {
  const world = await Production.open();
  const path = join(world.dir, 'access.log');
  const since = Date.now();
  const before = (n) => line(since - 60_000 + n * 10, n % 6 ? '/checkout' : '/cart', 200);
  writeFileSync(path, Array.from({ length: 6000 }, (_, n) => before(n)).join(''));
  world.onServe = (uri, served, count) => appendFileSync(path, line(Date.now(), uri, served).repeat(count));
  world.onTick = () => world.serve('/cart', status);
  Object.assign(world.config, { stableFor: '3s', tracker: false, containers: [], compare: { lookback: '1m' } });
  world.config.traffic = { minRequests: 300, accessLog: { path } };

  const document = await world.verify({ since: new Date(since) });
  expectOutcome(document, outcome);
  await world.withUsers(() => sleep(1000));

  const { stdout, stderr } = await world.cli(['backtest', '--at', document.started_at, '--json']);
  const moment = JSON.parse(stdout || JSON.stringify(stderr));
  expect(moment).toMatchObject({ outcome });
  if (outcome === 'verified') expect(moment.requests).toBeGreaterThanOrEqual(300);
  else expect([moment.cause, gistOf(document)]).toEqual(Array(2).fill(expect.stringMatching(/^errors: .*\/cart/)));
});
