import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { criterion, Production, RELEASE } from './support/production.js';

async function app(world, init, call) {
  const source = `import * as Sentry from '@sentry/node'; import { beacon } from 'prodproof/beacon'; ${init}; console.log(await ${call});`;
  const env = { SENTRY_DSN: world.tracker.dsn };
  return (await promisify(execFile)(process.execPath, ['--input-type=module', '-e', source], { env })).stdout.trim();
}

test.each(['beacon(Sentry)', 'beacon()'])(
  '%s on the real SDK names the release, and spoils no session',
  async (call) => {
    const world = await Production.open();
    world.sessions = false;
    expect(await app(world, `Sentry.init({ release: '${RELEASE}' })`, call)).toBe('true');
    const document = await world.verify({ since: '5m' });
    expect([document.outcome, criterion(document, 'tracker').evidence.bad_sessions]).toEqual(['verified', 0]);
    expect(criterion(document, 'release').evidence.seen_on).toContain('event');
  },
);

test('without a client or a release it sends nothing, and does not throw', async () => {
  const world = await Production.open();
  expect([await app(world, '', 'beacon(Sentry)'), await app(world, 'Sentry.init()', 'beacon(Sentry)')]).toEqual([
    'false',
    'false',
  ]);
  expect(world.tracker.rows.errors).toEqual([]);
});
