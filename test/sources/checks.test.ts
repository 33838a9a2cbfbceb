import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { criterion, expectOutcome, Production } from '../support/production.js';
import { listen } from '../support/servers.js';

async function checking(checks, options, prepare = () => {}) {
  const world = await Production.open();
  world.config.checks = checks;
  prepare(world);
  return Object.assign(await world.verify(options), { world });
}

describe.concurrent('checks', () => {
  test('a command is recorded with its output, exit code, duration and files, and without secrets', async () => {
    const check = {
      id: 'smoke',
      cmd: 'echo "${DB_PASSWORD}" | tee run.log; echo $PRODPROOF_RELEASE',
      contains: 'shop@2',
      attach: '*.log',
    };
    const document = await checking([check], {}, (world) => Object.assign(world.env, { DB_PASSWORD: 'open-sesame' }));
    expectOutcome(document, 'verified');
    const { evidence } = criterion(document, 'smoke');
    expect(evidence).toMatchObject({
      exit_code: 0,
      output: '${DB_PASSWORD}\nshop@2.0.0\n',
      duration_ms: expect.any(Number),
    });
    const copy = readFileSync(join(document.world.out, document.run, evidence.attachments[0].file));
    expect(createHash('sha256').update(copy).digest('hex')).toBe(evidence.attachments[0].sha256);
    expect(document.world.written()).not.toContain('open-sesame');
  });

  test.each([
    [{ cmd: 'echo no; exit 3' }, 'failed', 'the command exited 3: no'],
    [{ cmd: 'no-such-program' }, 'unproven', 'check_broken'],
    [{ cmd: 'sleep 60 & sleep 60', timeout: '200ms' }, 'unproven', 'ran out of time'],
    [{ cmd: 'true', attach: 'none.png' }, 'unproven', 'an attachment is missing'],
    [{ cmd: 'sleep 3 & true' }, 'verified'],
    [{ file: 'none.md' }, 'unproven', 'does not exist'],
    [{ file: 'none.md', onFail: 'failed' }, 'failed', 'does not exist'],
    [{ file: 'notes.md', contains: ['# A\n# B', '# C'] }, 'unproven', 'lacks "# C"'],
    [{ cmd: 'false', required: false }, 'verified', 'check_failed'],
  ])('%j is %s', async (check, outcome, why) => {
    expectOutcome(
      await checking([{ id: 'c', ...check }], {}, ({ dir }) =>
        writeFileSync(join(dir, 'notes.md'), '\ufeff# A\r\n# B\r\n'),
      ),
      outcome,
      why,
    );
  });

  test.each([
    ['prodproof.yaml', 'verified', undefined],
    ['none.png', 'unproven', 'an attachment is missing'],
  ])('a question that is answered yes, with the attachment %s, is %s', async (attach, outcome, why) => {
    const document = await checking([{ id: 'c', human: 'Is it clear?', attach }], { answers: { c: 'yes' } });
    expectOutcome(document, outcome, why);
  });

  test.each([[{ file: 'pipe' }], [{ cmd: 'true', attach: 'pipe' }]])(
    '%j does not wait for a named pipe',
    async (check) => {
      const document = await checking([{ id: 'c', ...check }], {}, ({ dir }) =>
        execFileSync('mkfifo', [join(dir, 'pipe')]),
      );
      expectOutcome(document, 'unproven', 'it is a pipe, socket or device');
    },
  );

  test('an optional check that hangs changes nothing, and --light leaves it out', async () => {
    const checks = [
      { id: 'slow', cmd: 'sleep 60', required: false },
      { id: 'quick', cmd: 'true' },
    ];
    expectOutcome(await checking(checks, {}, (world) => Object.assign(world.config, { timeout: '9s' })), 'verified');
    expect(criterion(await checking(checks, { light: true }), 'slow')).toBeUndefined();
  });

  test.each([
    [5, 'verified'],
    [9, 'failed'],
  ])('with a limit of %d, "the sixth request gets 429" is %s', async (limit, outcome) => {
    let count = 0;
    const { url } = await listen((_, response) => response.writeHead(++count > limit ? 429 : 200).end());
    expectOutcome(
      await checking([
        {
          id: 'limit',
          http: [
            { url, times: 5 },
            { url, status: 429 },
          ],
        },
      ]),
      outcome,
    );
  });

  /** Nobody uses the app, and the check's last request is never answered. */
  async function withUnfinishedCheck(first, more) {
    const world = await Production.open();
    world.users.perTick = 0;
    const { url: silent } = await listen(() => {});
    const http = [first(world), { url: silent, timeout: '1m' }];
    Object.assign(world.config, { timeout: '8s', checks: [{ id: 'load', http, ...more }] });
    return world;
  }

  test("an http check's own requests are no real traffic", async () => {
    const world = await Production.open();
    world.users.perTick = 0;
    const checks = [
      { id: 'first', cmd: 'true' },
      { id: 'load', http: { url: `${world.url}/`, times: 30 } },
    ];
    Object.assign(world.config, { timeout: '8s', checks });
    expectOutcome(await world.verify(), 'unproven', '0 of 20');
    const senders = world
      .written()
      .match(/^.*"kind":"sent".*$/gm)
      .map((line) => JSON.parse(line).source);
    expect(new Set(senders.filter((id) => id.startsWith('check:')))).toEqual(new Set(['check:load']));
  });

  test.each([true, false])('nor are they while it is under way (required: %s)', async (required) => {
    const world = await withUnfinishedCheck(({ url }) => ({ url: `${url}/`, times: 30 }), { required });
    expectOutcome(await world.verify(), 'unproven', '0 of 20');
  });

  test('the 5xx answers that it expects fail nothing while it is under way', async () => {
    const world = await withUnfinishedCheck(({ url }) => ({ url: `${url}/off`, status: 503, times: 30 }));
    world.app.answer = ({ url }, response) => {
      const [path, status] = url.startsWith('/off') ? ['/off', 503] : ['/healthz', 200];
      world.serve(path, status);
      response.writeHead(status, { 'x-release': world.app.release }).end('ok');
    };
    expectOutcome(await world.verify(), 'unproven', 'load:not_finished');
  });

  test('a required question blocks until it is answered, and the answer is never proof', async () => {
    const world = await Production.open();
    world.config.checks = [{ id: 'copy', human: 'Is it clear?' }];
    const asked = await world.cli(['verify', '--json']);
    expect([asked.code, JSON.parse(asked.stdout).question]).toEqual([4, 'Is it clear?']);
    expect((await world.cli(['verify', '--answer', 'cpy=yes'])).code).toBe(2);
    const answered = await world.cli(['verify', '--json', '--answer', 'copy=yes, a=b']);
    expect(criterion(JSON.parse(answered.stdout), 'copy')).toMatchObject({
      status: 'advisory',
      enforced: false,
      evidence: { answer: 'yes, a=b' },
    });
    expect([answered.code, (await world.cli(['gate', '--allow-loopback'])).code]).toEqual([0, 0]);
  });
});
