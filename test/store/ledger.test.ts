import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { failuresOf, servicesIn, standingEntry } from '../../src/store/ledger.js';
import { scratch } from '../support/servers.js';

const SHOP = { service: 'shop', env: 'prod', release: 'shop@2' };

function ledger(...runs) {
  const out = scratch();
  const lines = runs.map(([time, outcome, more], index) =>
    JSON.stringify({ ran_at: `2026-12-25T${time}`, ...SHOP, outcome, run: `${index}`, document: '', ...more }),
  );
  writeFileSync(join(out, 'ledger.jsonl'), lines.join('\n'));
  return out;
}

test.each([
  [
    'a failure above an older pass',
    [
      ['11:00:00Z', 'failed'],
      ['10:00:00Z', 'verified'],
    ],
    '0',
  ],
  [
    'a pass above an older failure',
    [
      ['10:00:00.5Z', 'verified'],
      ['10:00:00Z', 'failed'],
    ],
    '0',
  ],
  [
    'times in two zones',
    [
      ['10:00:00Z', 'failed'],
      ['11:00:00+02:00', 'verified'],
    ],
    '0',
  ],
  [
    'one time twice',
    [
      ['10:00:00Z', 'verified'],
      ['10:00:00Z', 'failed'],
    ],
    '1',
  ],
  [
    'a later run that was cut short',
    [
      ['11:00:00Z', 'unproven', { cut_short: true }],
      ['10:00:00Z', 'verified'],
    ],
    '1',
  ],
])('the latest run goes by time: %s', async (_, runs, latest) => {
  expect((await standingEntry(ledger(...runs))).run).toBe(latest);
});

test("a release's failures are those of its own service and environment", async () => {
  const others = [{ service: 'café' }, { env: 'staging' }, { release: 'shop@1' }, { service: 'toy', env: 'demo' }];
  const out = ledger(...[{}, ...others].map((more) => ['10:00:00Z', 'failed', more]), ['11:00:00Z', 'unproven']);
  expect(await failuresOf(out, SHOP)).toEqual([{ run: '0', ran_at: '2026-12-25T10:00:00Z', gaps: [] }]);
  expect(await servicesIn(out)).toEqual(['shop', 'café']);
});
