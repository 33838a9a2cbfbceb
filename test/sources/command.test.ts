// `tracker.command`, with programs that print what a test tells them to.
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { criterion, expectOutcome, OLD, Production, RELEASE } from '../support/production.js';

const EXAMPLE = `node ${resolve('examples/json-log.mjs')}`;
const event = (agoMs, more) => ({ time: new Date(Date.now() - agoMs).toISOString(), release: RELEASE, ...more });
const started = () => event(10_000, { level: 'info' });
const error = (more, agoMs = 5000) => event(agoMs, { level: 'error', kind: 'TypeError', ...more });

async function worldWith(events, more = {}, command = 'cat answer.json') {
  const world = await Production.open();
  world.config.tracker = { command, settle: '200ms' };
  world.print = (events, more) => {
    writeFileSync(join(world.dir, 'next.json'), JSON.stringify({ protocol: 1, events, ...more }));
    renameSync(join(world.dir, 'next.json'), join(world.dir, 'answer.json'));
  };
  world.print(events, more);
  return world;
}

async function worldWithLog(records, send = `${EXAMPLE} --send app.log`) {
  const world = await worldWith([], {}, { run: `${EXAMPLE} app.log`, send });
  const lines = records.map((record) => (typeof record === 'string' ? record : JSON.stringify(record)));
  writeFileSync(join(world.dir, 'app.log'), `${lines.join('\n')}\n`);
  return world;
}

describe.concurrent('verify', () => {
  test('a healthy release verifies, names what was not checked, and passes replay and the gate', async () => {
    const world = await worldWith([started()]);
    const document = await world.verify();
    expectOutcome(document, 'verified');
    expect(criterion(document, 'tracker').evidence.not_checked).toEqual(['ingestion', 'lost errors', 'bad sessions']);
    const run = readdirSync(world.out).find((name) => existsSync(join(world.out, name, 'evidence.json')));
    expect((await world.cli(['replay', join(world.out, run)])).code).toBe(0);
    expect((await world.cli(['gate', '--allow-loopback', '--config', 'prodproof.yaml'])).code).toBe(0);
  });

  test.each([
    ['an error', () => [started(), error()], {}, 'failed', 'errors:errors_seen 1 error event: TypeError'],
    ['a group across the start', () => [started(), error({ seconds: 60 }, 40_000)], {}, 'failed', 'errors:errors_seen'],
    ['an error before the window', () => [started(), error({}, 90_000)], {}, 'verified'],
    ['an error elsewhere', () => [started(), error({ environment: 'staging' })], {}, 'verified'],
    ['a known kind', () => [started(), error(), error({ release: OLD }, 600_000)], {}, 'unproven', 'known_errors'],
    ['another release', () => [{ ...started(), release: OLD }], {}, 'unproven', 'release:no_match'],
    ['no event', () => [], {}, 'unproven', 'so its zero proves nothing'],
    ['a short answer', () => [started()], { incomplete: 'it timed out' }, 'unproven', 'errors:partial'],
    ['a loss', () => [started()], { lost: { quota: 3 } }, 'unproven', 'it reports 3 lost records'],
  ])('%s', async (_, events, more, outcome, why) => {
    const world = await worldWith(events(), more);
    world.config.errors = { max: 0 };
    expectOutcome(
      await world.verify(
        outcome === 'unproven' && { stopWhen: /settling: .*(zero proves|tag not seen|a full count|known issues)/ },
      ),
      outcome,
      why,
    );
  });

  test.each([
    ['once', () => [error({ new: true })], 'unproven'],
    ['again', () => [error({ new: true }), error({ new: true }, 9000)], 'failed'],
    ['in one long group', () => [error({ new: true, count: 2, seconds: 8 }, 9000)], 'unproven'],
  ])('by default, a new kind of error that comes %s', async (_, errors, outcome) => {
    const world = await worldWith([started(), ...errors()]);
    const document = await world.verify(outcome === 'unproven' && { stopWhen: /a new kind of error/ });
    expectOutcome(document, outcome, 'errors:new_issue');
  });

  test('losses can be accepted, and are then on the record', async () => {
    const world = await worldWith([started()], { lost: { sampled: 3 } }, { run: 'cat answer.json', losses: true });
    expectOutcome(await world.verify({ stopWhen: /errors are being lost/ }), 'unproven', 'tracker:errors_lost');
    world.config.tracker.acceptLoss = 'sampled';
    const { evidence } = criterion(await world.verify(), 'tracker');
    expect([evidence.accepted_loss, evidence.not_checked]).toEqual([{ sampled: 3 }, ['ingestion', 'bad sessions']]);
  });

  test('the test event must come back as an error', async () => {
    const good = await (await worldWithLog([started()])).verify();
    expect([good.outcome, criterion(good, 'tracker').evidence.canary]).toEqual(['verified', 'returned']);
    const world = await worldWithLog([started()]);
    world.config.tracker.command.run += ` | sed 's/"error"/"info"/'`;
    expectOutcome(await world.verify({ stopWhen: /not as an error/ }), 'unproven', 'tracker:misconfigured');
  });
});

describe.concurrent('a read', () => {
  const read = async (world, view) => (await world.source('command:errors'))(view);

  test('hands over the release as data, and leaves variables to the shell', async () => {
    const run = 'printf "%s|" "${PRODPROOF_RELEASE}" "${UNSET}" $PRODPROOF_FROM $PRODPROOF_SERVICE >> asked; exit 3';
    const world = await worldWith([], {}, run);
    Object.assign(world.config, { release: '$(touch pwned)', service: 'shop' });
    await read(world, { windowStart: Date.UTC(2026, 0, 1) });
    expect(readFileSync(join(world.dir, 'asked'), 'utf8')).toBe('$(touch pwned)||2026-01-01T00:00:00Z|shop|');
    expect(existsSync(join(world.dir, 'pwned'))).toBe(false);
  });

  test('refuses a program that echoes the release', async () => {
    const world = await worldWith([started()], {}, `sed "s/${RELEASE}/$PRODPROOF_RELEASE/" answer.json`);
    expect((await read(world)).detail).toBe('it reports events of a release that never existed');
  });

  test('refuses a good answer with a bad exit code', async () => {
    const world = await worldWith([started()], {}, 'cat answer.json; echo quota >&2; exit 2');
    expect(await read(world)).toMatchObject({ reason: 'unreachable', detail: 'it exited with 2: quota' });
  });

  test('hides secrets in kinds, and ignores an issue by its kind', async () => {
    const world = await worldWith([started(), error({ kind: 'refused hunter2-very-secret' })]);
    world.env.DD_API_KEY = 'hunter2-very-secret';
    expect((await read(world)).issues[0].title).toBe('refused ${DD_API_KEY}');
    world.print([started(), error()]);
    world.config.errors = { ignoreIssues: 'TypeError' };
    expect(criterion(await world.verify(), 'errors').evidence.ignored).toEqual([{ rule: 'TypeError', count: 1 }]);
  });

  test('repeats only what has changed, and notices errors that vanish', async () => {
    const [early, late] = [error({}, 9000), error({ count: 2 }, 2000)];
    const world = await worldWith([early]);
    const next = await world.source('command:errors');
    expect((await next()).recount.buckets).toHaveLength(1);
    expect((await next()).recount).toBeUndefined();
    world.print([early, late]);
    expect((await next()).recount.buckets.map(({ count }) => count)).toEqual([2]);
    world.print([late]);
    expect((await next()).incomplete).toBe('an earlier read showed 1 more error');
  });

  test('notices a steady log that stops, but not one that is only late', async () => {
    const world = await worldWith(Array.from({ length: 25 }, (_, n) => event(30_000 + n * 1000, { level: 'info' })));
    const view = { windowStart: Date.now() - 70_000, live: Date.now() - 60_000, lastRequestAt: Date.now() };
    expect((await read(world, view)).incomplete).toContain('the service logged steadily until');
    world.config.tracker.settle = '10m';
    expect((await read(world, view)).incomplete).toBeUndefined();
  });

  test('keeps to its own interval, and says how old the answer is', async () => {
    const world = await worldWith([started()], {}, { run: 'cat answer.json', interval: '1h' });
    const next = await world.source('command:errors');
    const { began } = await next();
    world.print([started(), error()]);
    expect(await next()).toMatchObject({ began, stored: 1 });
  });

  test('of the past has only the errors that would count now', async () => {
    const old = (more) => error({ release: OLD, ...more }, 600_000);
    const others = [old({ kind: 'Noise' }), old({ release: 'worker@1' }), old({ environment: 'staging' })];
    const world = await worldWith([old({ count: 4 }), old({ level: 'info' }), ...others, error({}, 300_000)]);
    world.config.errors = { ignoreIssues: 'Noise', ignoreReleases: 'worker@*' };
    const seen = await (await world.source('command:baseline'))({
      needsBaseline: true,
      baselineEnd: Date.now() - 20_000,
    });
    expect(seen).toMatchObject({ origin: 'tracker', releases: [OLD], series: [{ errors: 4 }], attempts: [{}] });
  });
});

describe.concurrent('the example', () => {
  const read = async (records) => (await (await worldWithLog(records)).source('command:errors'))();

  test('tells new kinds from known ones, whatever ids they hold', async () => {
    const failure = (release, msg, agoMs) => event(agoMs, { release, level: 50, msg });
    const { issues } = await read([
      failure(OLD, 'no cart 12', 1e7),
      failure(RELEASE, 'no cart 7', 0),
      failure(RELEASE, 'boom', 0),
    ]);
    expect(issues.map(({ title, age }) => [title, age])).toEqual([
      ['no cart N', 'known'],
      ['boom', 'new'],
    ]);
  });

  test.each([
    ['text', ['Listening on 3000'], undefined],
    ['a half-written last line', ['{"level":50,"ti'], undefined],
    ['a broken line', ['{"level":50,"ti', started()], '1 of its records could not be read'],
    ['an unknown level', [event(0, { level: 3 })], '1 of its records could not be read'],
  ])('with %s', async (_, records, incomplete) => {
    expect((await read([started(), ...records])).incomplete).toBe(incomplete);
  });
});

describe.concurrent('falsify', () => {
  const errorsLine = async (world) =>
    JSON.parse((await world.cli(['falsify', '--json'])).stdout).find(({ topic }) => topic === 'errors');

  test.each([
    ['real errors', () => worldWith([started(), error({ release: OLD })]), 'OK', 'reports 1 real error'],
    ['a test event', () => worldWithLog([started()]), 'OK', 'reports the test event as an error'],
    ['a test event that is lost', () => worldWithLog([started()], 'exit 0'), 'FAKE', 'does not report the test event'],
    ['neither', () => worldWith([started()]), 'FAKE', 'nothing shows that it can'],
  ])('with %s', async (_, open, mark, text) => {
    expect(await errorsLine(await open())).toMatchObject({ mark, text: expect.stringContaining(text) });
  });
});

test('doctor says when only errors name the release', async () => {
  const world = await worldWith([error({ release: OLD })]);
  const { stdout } = await world.cli(['doctor', '--sample', '100ms']);
  expect(stdout).toMatch(/RISK +release +nothing but errors names a release/);
});

test.each([
  [{ traffic: {} }, 'needs a source, since tracker.command has no sessions'],
  [{ errors: { ignoreQueries: 'a' } }, 'tracker.command has no searches'],
  [{ tracker: { command: { cmd: 'a' } } }, 'tracker.command.cmd is an unknown key'],
  [{ tracker: { command: { run: 'a', timeout: '5' } } }, 'tracker.command.timeout needs a unit'],
])('the config %j is refused', async (change, message) => {
  const { config } = await worldWith([]);
  await expect(loadConfig({ ...config, ...change }, { env: {} })).rejects.toThrow(message);
});
