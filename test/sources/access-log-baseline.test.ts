import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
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

const rowsOf = ({ batches }) => batches.flatMap(({ rows }) => rows);
const countsOf = (seen) =>
  rowsOf(seen).map(({ route, status, count, release = '' }) => `${count} ${status} ${route} ${release}`.trim());
const deployed = (minutesAgo) => ({ baselineEnd: Date.now() - minutesAgo * MINUTE });

test("it has the users' requests of the lookback with their labels, without monitors and those since the deploy", async () => {
  const { world } = await withLog([
    line(70, { status: 503 }),
    line(50).repeat(3),
    line(49, { status: 500, request_time: 30 }),
    line(49, { ua: 'kube-probe/1.30' }),
    line(49, { ua: undefined, uri: '/?_prodproof=1' }),
    line(20, { status: 502, release: RELEASE }),
    line(0.6, { status: 201 }),
    line(0.1, { status: 504 }),
  ]);
  const [read, view] = [await world.source('log:baseline'), deployed(0.5)];
  const seen = await read(view);
  expect(countsOf(seen)).toEqual([
    '3 200 /products/:id',
    '1 500 /products/:id',
    `1 502 /products/:id ${RELEASE}`,
    '1 201 /products/:id',
  ]);
  expect(rowsOf(seen)[0].durations).toEqual([[91, 108, 3]]);
  expect(await read(view)).toBeNull();
});

test('a log that was rotated and compressed is read too, for the baseline and for the window', async () => {
  const { world, path } = await withLog([line(0.1)]);
  writeFileSync(`${path}.1.gz`, gzipSync(line(30) + line(0.2, { status: 500 })));
  expect(countsOf(await (await world.source('log:baseline'))(deployed(0.5)))).toEqual(['1 200 /products/:id']);
  expect(rowsOf(await (await world.source('log:0'))()).map(({ status }) => status)).toEqual([500, 200]);
});

test('a rotated file that cannot be read is a gap of the baseline, and a note of the run', async () => {
  const { world, path } = await withLog([line(0.1)]);
  writeFileSync(`${path}.1.zst`, 'packed');
  expect((await (await world.source('log:baseline'))(deployed(0.5))).reason).toBe('unreadable');
  const seen = await (await world.source('log:0'))();
  expect([countsOf(seen), seen.notes]).toEqual([
    ['1 200 /products/:id'],
    [expect.stringContaining('.zst was not read')],
  ]);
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
