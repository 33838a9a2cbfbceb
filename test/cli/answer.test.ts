import { expect, test } from 'vitest';
import { ACCEPTED, refusedBy, ruling } from '../support/gating.js';
import { criterion, expectOutcome, Production } from '../support/production.js';
import { cli } from '../support/servers.js';

async function asking(more = {}) {
  const world = await Production.open();
  world.config.checks = [
    { id: 'copy', human: 'Is it clear?', ...more },
    { id: 'config', file: 'prodproof.yaml', attach: 'prodproof.yaml' },
  ];
  return { world, run: (...args) => cli(args, { cwd: world.dir }) };
}

test('an answer after the run makes a record that replays, and is no fresher than the run', async () => {
  const { world, run } = await asking();
  await run('keygen');
  const asked = await world.verify({ sign: `${world.dir}/prodproof.key` });
  expect(asked.criteria.flatMap(({ reason }) => reason ?? [])).toEqual(['needs_answer']);
  const requests = world.tracker.asked.length;

  const no = await run('answer', 'copy=no, too long', '--json', '--sign', 'prodproof.key');
  expect([no.code, await ruling(world)]).toMatchObject([3, refusedBy('result', 'no, too long')]);
  const yes = await run('answer', 'copy=yes', '--by', 'Ana', '--json', '--sign', 'prodproof.key');
  const document = JSON.parse(yes.stdout);
  const { evidence } = criterion(document, 'copy');
  expect([yes.code, evidence.answered_by, document.answers_run]).toEqual([0, 'Ana', JSON.parse(no.stdout).run]);
  expect(Date.parse(document.ran_at) - Date.parse(asked.ran_at)).toBe(2);
  expect(Date.parse(evidence.answered_at)).toBeGreaterThan(Date.parse(document.ran_at));
  expect(await ruling(world, '--strict', '--key', 'prodproof.pub')).toMatchObject(ACCEPTED);
  expect([(await run('replay', `.prodproof/${document.run}`)).code, world.tracker.asked.length]).toEqual([0, requests]);
});

test('a yes closes no other gap, and cannot bring an older run back', async () => {
  const { world, run } = await asking();
  const first = await world.verify();
  world.users.perTick = 0;
  world.counters.clear();
  await world.verify({ stopWhen: /traffic 0\/20/ });
  await run('keygen');
  for (const [args, message] of [
    [['copy=yes', '--run', first.run], 'a later run supersedes'],
    [['copy=maybe'], 'an answer is copy=yes or copy=no'],
    [['cpy=yes'], 'waits for an answer to cpy'],
    [['copy=yes', '--sign', 'prodproof.key'], 'the record is not signed'],
  ])
    expect(await run('answer', ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect((await run('answer', 'copy=yes')).code).toBe(3);
});

test.each([
  [{}, 'unproven'],
  [{ onFail: 'failed' }, 'failed'],
  [{ required: false }, 'verified'],
])('a no to a check with %j is %s', async (more, outcome) => {
  const { world } = await asking(more);
  expectOutcome(await world.verify({ answers: { copy: 'no' } }), outcome);
});
