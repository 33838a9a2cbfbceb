// What rests on `live` or the window is judged again when they move, and a rollback needs evidence against this release.
import { describe, expect, test } from 'vitest';
import {
  at,
  events,
  expectRun,
  fleet,
  gap,
  inSecond,
  OURS,
  probe,
  row,
  served,
  sessions,
  simulate,
  unit,
} from '../support/simulation.js';

const requests = (run) => run.of('traffic').evidence.requests;
const answers = (...runs) => ({ probe: (second) => probe(runs.findLast(([from]) => second >= from)[1]) });

describe('a check', () => {
  const check = (more) => ({ checks: [{ id: 'price', type: 'http', required: true, subject: '/price', ...more }] });
  /** It runs once for each `live`, and gets `resultAt(second)`. */
  function checking(resultAt) {
    let ranFor = null;
    const read = (second, { live }) => {
      if (live === null || live === ranFor) return null;
      ranFor = live;
      return { kind: 'check', result: resultAt(second), detail: 'done' };
    };
    return { 'check:price': read };
  }

  test('that the old release passed is run again', () => {
    const world = {
      ...answers([0, 'expected'], [1, 'other_release'], [4, 'expected']),
      ...checking((second) => (second < 4 ? 'pass' : 'fail')),
    };
    expectRun(simulate(world, check()), 'failed', 'price:check_failed');
  });

  test('that the old release failed is no failure of this one', () => {
    let probes = 0;
    const world = {
      probe: (second) => probe(++probes === 1 || second >= 4 ? 'expected' : 'other_release'),
      ...checking((second) => (second < 4 ? 'fail' : 'pass')),
    };
    expectRun(simulate(world, check()), 'verified');
  });

  test('that is run again may have caused a 5xx answer that it has yet to report', () => {
    const off = { path: '/price', status: 503, count: 1 };
    const reports = {
      0: { kind: 'check', result: 'pass', detail: 'done' },
      9: { kind: 'sent', sent: [off] },
      10: { kind: 'check', result: 'pass', detail: 'done' },
    };
    const world = {
      ...answers([0, 'expected'], [1, 'other_release'], [4, 'expected']),
      traffic: (second) =>
        served(
          second,
          second === 0 ? [] : [row(20), ...(second === 7 ? [row(1, { route: off.path, status: 503 })] : [])],
        ),
      'check:price': (second, { live }) => (live === null ? null : (reports[second] ?? null)),
    };
    const policy = { ...check(), traffic: { ownPaths: ['/price'] } };
    expectRun(simulate(world, policy), 'verified');
    delete reports[9];
    expectRun(simulate(world, policy), 'failed', 'errors:server_errors');
  });

  test.each([
    [{ type: 'file' }, 'unproven'],
    [{ type: 'file', onFail: 'failed' }, 'failed'],
    [{ type: 'cmd' }, 'failed'],
    [{ type: 'cmd', onFail: 'unproven' }, 'unproven'],
  ])('%j that does not hold is %s', (more, outcome) => {
    expect(
      expectRun(
        simulate(
          checking(() => 'fail'),
          check(more),
        ),
        outcome,
        'price:check_failed',
      ).second,
    ).toBeLessThan(15);
  });
});

describe('an earlier attempt at this release', () => {
  const replaced = { containers: (second) => fleet(second < 3 ? [] : [unit({ createdAt: at(2), startedAt: at(2) })]) };
  const logged = (status, later = 0) => ({
    traffic: (second) =>
      second === 0
        ? served(
            0,
            [row(200, { status, release: OURS.release })],
            { from: at(-600), to: at(-590), processStartedAt: null },
            { filtered: true },
          )
        : served(second, [row(later, { release: OURS.release })], { processStartedAt: null }, { filtered: true }),
  });

  test('lends it no requests, and its 500s do not fail it', () => {
    expect(requests(expectRun(simulate({ ...replaced, ...logged(200) }), 'unproven'))).toBe(0);
    expectRun(simulate({ ...replaced, ...logged(500, 20) }), 'verified');
  });

  const erring = (second) => ({
    errors: (_, view) => events(view, { new: 1 }, { buckets: [inSecond(second, 'new', 1)] }),
  });

  test('has its errors mentioned, if they are from before the window', () => {
    expect(expectRun(simulate(erring(-600)), 'verified').of('errors').notes[0]).toContain(
      'also had 1 error before the window',
    );
  });

  test.each([
    ['a container', { containers: () => fleet([unit({ createdAt: at(-900) })]) }, {}],
    ['a process', {}, { without: ['containers'] }],
  ])('does not fail it from before the restart of %s', (_, world, settings) => {
    const run = expectRun(simulate({ ...world, ...erring(-600) }, settings), 'unproven', 'errors:earlier_errors');
    expect(run.of('errors').next).toContain('--since 2026-12-25T14:10:');
    expectRun(simulate({ ...world, ...erring(-10) }, settings), 'failed', 'errors:errors_seen');
  });

  test('does fail it if the container restarted by itself', () => {
    expectRun(
      simulate({ containers: () => fleet([unit({ createdAt: at(-900), restarts: 1 })]), ...erring(-600) }),
      'failed',
    );
  });

  test('cannot be told apart without a start time, and the record says so', () => {
    const run = expectRun(simulate(erring(-600), { without: ['containers', 'traffic'] }), 'failed');
    expect(run.of('errors').notes.join()).toMatch(/no source shows when the release was started.*--since/);
  });
});

describe('two sources of traffic', () => {
  const settings = { extra: ['traffic:2'], traffic: { minRequests: 10, ownPaths: ['/'] } };
  const probing = { probe: () => probe('expected', { sent: [{ path: '/', status: 200, count: 1 }] }) };
  const log = (count, filtered) => (second) =>
    served(second, [row(count, { route: '/' })], { processStartedAt: null }, { filtered });

  test("an empty log does not turn another log's probes into users", () => {
    expect(
      requests(
        expectRun(simulate({ ...probing, traffic: log(1, false), 'traffic:2': log(0, true) }, settings), 'unproven'),
      ),
    ).toBe(0);
  });

  test('probes are not taken off a log that has left them out', () => {
    expectRun(simulate({ ...probing, traffic: log(0, false), 'traffic:2': log(1, true) }, settings), 'verified');
  });

  test('one that cannot be read stops a pass, and hides no 5xx of the other', () => {
    expectRun(simulate({ 'traffic:2': () => gap() }, settings), 'unproven', 'traffic:unreachable');
    const failing = (second) => served(second, [row(1, { status: 500 })]);
    expectRun(simulate({ traffic: failing, 'traffic:2': () => gap() }, settings), 'failed');
  });
});

describe('time in which the verifier did not look', () => {
  const settings = { stableForMs: 20_000 };

  test('does not count towards stableFor', () => {
    expect(expectRun(simulate({}, settings), 'verified').second).toBeLessThanOrEqual(25);
    expect(expectRun(simulate({}, { ...settings, suspended: [2, 22] }), 'verified').second).toBeGreaterThanOrEqual(39);
    const unreachable = { probe: (second) => (second >= 2 && second < 22 ? gap() : probe()) };
    expect(expectRun(simulate(unreachable, settings), 'verified').second).toBeGreaterThanOrEqual(39);
  });

  test('is no failure to start', () => {
    const slow = {
      ...answers([0, 'wrong'], [5, 'expected']),
      containers: (second) => fleet([unit({ state: second < 5 ? 'starting' : 'healthy' })]),
    };
    expectRun(simulate(slow, { suspended: [2, 70] }), 'unproven');
    expectRun(simulate(answers([0, 'wrong']), { suspended: [2, 50] }), 'failed', 'url:wrong_answer');
  });

  test('makes no misses of the probes that were under way', () => {
    const timedOut = (second) =>
      second >= 10 && second < 13 ? probe('wrong', { began: at(1.5 + second / 100) }) : probe();
    expect(
      expectRun(simulate({ probe: timedOut }, { suspended: [2, 10] }), 'verified').of('url').evidence.probes[0].misses,
    ).toBe(0);
  });
});

test('steady misses are no pass, and a few scattered ones are', () => {
  const missing = (every) => ({ probe: (second) => probe(second > 0 && second % every === 0 ? 'wrong' : 'expected') });
  expectRun(simulate(missing(2)), 'unproven', 'url:wrong_answer');
  expectRun(simulate(missing(12), { stableForMs: 45_000 }), 'verified');
});

describe('one unhealthy read', () => {
  const unhealthyAt = (when, more) => ({
    containers: (second) => fleet([unit({ state: second === when ? 'unhealthy' : 'healthy', ...more })]),
  });
  const quiet = { traffic: (second) => served(second, []) };

  test('at the deadline is no failure, before live or after it', () => {
    expectRun(simulate({ ...quiet, ...unhealthyAt(59) }), 'unproven', 'containers:unhealthy');
    expectRun(simulate({ ...unhealthyAt(59), probe: () => gap() }), 'unproven', 'containers:unhealthy');
  });

  test('after restarts at start-up is no crash loop', () => {
    expectRun(simulate(unhealthyAt(2, { restarts: 3 })), 'verified');
  });
});

describe('a release that another one answers for', () => {
  const absent = {
    ...answers([0, 'other_release']),
    sessions: () => sessions({}),
    containers: () => fleet([unit({ image: 'shop:1.9.0' })]),
  };

  test('was never deployed, if no source shows a sign of it', () => {
    expectRun(simulate(absent), 'unproven', 'url:not_deployed');
    const old = {
      ...absent,
      ...answers([0, 'expected']),
      containers: () => fleet([unit({ image: 'shop:1.9.0', belongs: 'other' })]),
    };
    expectRun(simulate(old), 'unproven', 'containers:not_deployed');
  });

  test.each([
    ['its tag', { sessions: (second) => sessions({ healthy: second }) }],
    ['its image', { containers: () => fleet() }],
    [
      'a container that does not come up',
      { containers: () => fleet([unit({ image: 'shop:abc', state: 'starting' })]) },
    ],
    ['its label', { traffic: (second) => served(second, [row(1, { release: '2.0.0' })]) }],
    [
      'one answer',
      { probe: (second) => (second === 3 ? probe('expected', { release: '2.0.0' }) : probe('other_release')) },
    ],
  ])('did not come up, if %s is seen', (_, sign) => {
    expectRun(simulate({ ...absent, ...sign }), 'failed', 'url:wrong_release');
  });
});

describe('an ability that the tracker lacks', () => {
  test('is named in the record, and never reads as "no error was lost"', () => {
    const found = expectRun(simulate({}, { without: ['drops', 'canary'] }), 'verified').of('tracker');
    expect(found.summary).toBe('ingestion was assumed after 5s, and losses were not checked');
    expect(found.evidence.not_checked).toEqual(['ingestion', 'lost errors']);
  });

  test('no source of errors is no zero', () => {
    const run = expectRun(simulate({}, { without: ['errors'] }), 'unproven', 'errors:not_measurable');
    expect(run.of('errors').evidence.events).toBeNull();
  });
});
