import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { documentSchema } from '../../src/core/document.js';
import { verify } from '../../src/index.js';
import { criterion, expectOutcome, Production, RELEASE } from '../support/production.js';
import { cli } from '../support/servers.js';

const ledgerOf = (world) => readFileSync(join(world.out, 'ledger.jsonl'), 'utf8').trimEnd().split('\n');

describe.concurrent('verify', () => {
  test('prints the document alone on stdout, stores it, and ends stderr with the criteria', async () => {
    const world = await Production.open();
    const { code, stdout, stderr } = await world.cli([
      'verify',
      '--json',
      '--task',
      'ship it',
      '--commit',
      'abcdef1234',
    ]);
    const document = documentSchema.parse(JSON.parse(stdout));
    expect([code, stdout.trimEnd().includes('\n')]).toEqual([0, false]);
    expect(document).toMatchObject({
      result: 'pass',
      env: 'prod',
      loopback: true,
      task: 'ship it',
      claim: `${RELEASE} works in prod`,
      commit: 'abcdef1234',
    });
    expect(JSON.parse(readFileSync(join(world.out, JSON.parse(ledgerOf(world)[0]).document), 'utf8'))).toEqual(
      document,
    );
    expect(stderr).toMatch(
      /VERIFIED: shop@2.0.0 works in prod.\n\n[\s\S]*?\n( {2}pass .*\n( +note: .*\n)*){6} {2}skipped +latency /,
    );
  });

  test('runs on flags and the environment alone', async () => {
    const world = await Production.open();
    world.containers[0].restarts = 3;
    world.containers[0].health = 'unhealthy';
    const env = { ...world.env, SENTRY_ORG: 'acme', SENTRY_PROJECT: 'shop' };
    const { code, stderr } = await cli(
      ['verify', '--release', RELEASE, '--url', `${world.url}/healthz`, '--container', 'shop', '--min-requests', '5'],
      { env },
    );
    expect([code, stderr]).toEqual([5, expect.stringContaining('crash loop')]);
  });

  test.each([
    [['--out', 'prodproof.yaml/out'], 'cannot write to prodproof.yaml/out'],
    [['--since', '2999-01-01T00:00:00Z'], '--since is in the future'],
    [['--timeout', '5'], '--timeout: timeout needs a unit'],
    [['--config', 'nope.yaml'], 'cannot read nope.yaml: there is no such file'],
    [['--relase', 'x'], 'Did you mean --release?'],
  ])('%j exits 2 before any polling', async (args, message) => {
    const world = await Production.open();
    const { code, stderr } = await world.cli(['verify', ...args]);
    expect([code, stderr, world.tracker.asked]).toEqual([2, expect.stringContaining(message), []]);
  });

  test('ends at its timeout although every source hangs', async () => {
    const world = await Production.open();
    world.app.answer = world.app.metrics = world.docker = () => {};
    world.tracker.fault = () => true;
    const { code, stdout } = await world.cli(['verify', '--timeout', '1s', '--json']);
    expect([3, 5]).toContain(code);
    expect(criterion(JSON.parse(stdout), 'errors').evidence.events).toBeNull();
  });

  test('keeps outside text from becoming terminal or runner commands', async () => {
    const world = await Production.open();
    world.allowNoErrors().error({ title: 'boom\n::add-mask::x \u001b[2J ##[error]y' });
    const { stdout, stderr } = await world.cli(['verify', '--json']);
    for (const bad of ['\u001b', '\n::', '##[']) expect(stdout + stderr).not.toContain(bad);
    expect(criterion(JSON.parse(stdout), 'errors').evidence.issues[0].title).toContain('##[error]y');
  });
});

test('runs side by side lose nothing, even after a torn line', async () => {
  const world = await Production.open();
  world.allowNoErrors().error();
  await world.verify();
  writeFileSync(join(world.out, 'ledger.jsonl'), '{"torn', { flag: 'a' });
  const runs = await Promise.all(Array.from({ length: 6 }, () => world.cli(['verify', '--json'])));
  const stored = ledgerOf(world)
    .slice(2)
    .filter(Boolean)
    .map((line) => JSON.parse(line).run);
  expect(stored.sort()).toEqual(runs.map(({ stdout }) => JSON.parse(stdout).run).sort());
});

test('the library takes an object, reports progress, and rejects a wrong config', async () => {
  const world = await Production.open();
  const phases = new Set();
  expectOutcome(
    await world.withUsers(() =>
      verify(world.config, { env: world.env, out: world.out, onProgress: ({ phase }) => phases.add(phase) }),
    ),
    'verified',
  );
  expect([...phases]).toEqual(['start-up', 'observation', 'settling']);
  await expect(verify({ ...world.config, timeot: '1m' }, { env: world.env })).rejects.toMatchObject({
    name: 'UsageError',
  });
});
