import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { p95Of } from '../../src/core/durations.js';
import { Production, RELEASE } from '../support/production.js';

const MINUTE = 60_000;
const line = (minutesAgo, more = {}) =>
  `${JSON.stringify({ msec: (Date.now() - minutesAgo * MINUTE) / 1000, status: 200, uri: '/products/7', ua: 'Firefox', request_time: 0.1, ...more })}\n`;

async function withLog(lines) {
  const world = await Production.open();
  const path = join(world.dir, 'access.log');
  writeFileSync(path, lines.join(''));
  Object.assign(world.config, { compare: true, traffic: { accessLog: { path } } });
  return { world, path };
}

const rowsOf = ({ slices }) => slices.flatMap(({ rows }) => rows);
const countsOf = (seen) =>
  rowsOf(seen).flatMap(({ path, status, count }) => (status === 'timed' ? [] : `${count} ${status} ${path}`));

test("it has the users' requests of the lookback, without monitors, the window's or this release's", async () => {
  const { world } = await withLog([
    line(70, { status: 503 }),
    line(50).repeat(3),
    line(50, { status: 500, request_time: 30 }),
    line(50, { uri: '/healthz' }),
    line(50, { ua: 'kube-probe/1.30' }),
    line(20, { status: 502, release: RELEASE }),
    line(0.1, { status: 504 }),
  ]);
  const read = await world.source('log:baseline');
  const seen = await read();
  expect(countsOf(seen)).toEqual(['3 200 /products/:id', '1 500 /products/:id']);
  expect(seen.series).toMatchObject([{ requests: 4, failed: 1 }]);
  expect(seen.attempts).toHaveLength(1);
  expect(Math.abs(p95Of(rowsOf(seen).at(-1).durations).ms - 100)).toBeLessThan(10);
  expect(await read()).toBeNull();
});

test('a log that was rotated is read too, for the baseline and for the window', async () => {
  const { world, path } = await withLog([line(30), line(0.2, { status: 500 })]);
  renameSync(path, `${path}.1`);
  writeFileSync(path, line(0.1));
  expect(countsOf(await (await world.source('log:baseline'))())).toEqual(['1 200 /products/:id']);
  const { batches } = await (await world.source('log:0'))();
  expect(batches.flatMap(({ rows }) => rows.map(({ status }) => status))).toEqual([500, 200, 'timed']);
});

test('doctor says what the traffic can resolve, and warns if that is not the allowed rise', async () => {
  const hour = (perMinute) =>
    Array.from(
      { length: 59 },
      (_, n) => line(59.5 - n).repeat(perMinute - 1) + line(59.5 - n, { status: n % 10 ? 200 : 500 }),
    );
  const doctor = async (perMinute) => {
    const { world } = await withLog(hour(perMinute));
    world.config.timeout = '15m';
    return (await world.cli(['doctor', '--sample', '100ms'])).stdout;
  };
  expect(await doctor(500)).toMatch(
    /^ok +compare .*29,500 requests .* In 10 minutes it can resolve a rise of 0\.2 points; p95 is now 10\dms$/m,
  );
  expect(await doctor(5)).toMatch(/^RISK +compare .*\n.*set compare\.errors: \d+%/m);
});
