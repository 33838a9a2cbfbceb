import { describe, expect, test } from 'vitest';
import {
  at,
  canary,
  drops,
  events,
  expectRun,
  fleet,
  gap,
  inSecond,
  MINUTE,
  OURS,
  probe,
  row,
  served,
  sessions,
  simulate,
  unit,
} from '../support/simulation.js';

const HOUR = MINUTE - 600_000;
const silent = { sessions: () => sessions({}) };
const tag = (more) => ({ ...OURS, lastAt: at(1), errors: 0, lastErrorAt: null, ...more });
const tagged = (...tags) => ({ errors: (_, view) => events(view, {}, { tags }) });
const QUOTA = 'lost/rate_limited/error_usage_exceeded';
const assumed = (_, { observationEnd }) =>
  observationEnd && { kind: 'canary', state: 'unavailable', sentAt: observationEnd, detail: 'off' };

describe('release', () => {
  test('an app that sends nothing is told about the beacon', () => {
    expect(expectRun(simulate(silent), 'unproven', 'release:no_match').of('release').next).toMatch(
      /prodproof\/beacon.*capture_message/,
    );
  });

  test('an event, span or log inside the window carries the tag; one from before does not', () => {
    expectRun(simulate({ ...silent, ...tagged(tag()) }), 'verified');
    expectRun(
      simulate({ ...silent, traces: () => ({ kind: 'traces', tags: [{ ...tag(), via: 'log' }] }) }),
      'verified',
    );
    expectRun(simulate({ ...silent, ...tagged(tag({ lastAt: at(-21) })) }), 'unproven', 'release:no_match');
  });

  test('a bucket that straddles the window speaks only by its growth', () => {
    expectRun(simulate({ sessions: () => sessions({ healthy: 500 }) }), 'unproven', 'release:no_match');
    expectRun(simulate({ sessions: () => sessions({ healthy: 500 }) }, { since: MINUTE }), 'verified');
  });

  test.each([
    [{ release: '2.0.0' }, 'spells it 2.0.0'],
    [{ environment: 'staging' }, 'arrives as shop@2.0.0 in staging'],
    [{ release: 'shop@1.9.0' }, 'SENTRY_RELEASE'],
  ])('names what did arrive: %o', (other, advice) => {
    const found = expectRun(simulate({ ...silent, ...tagged(tag(other)) }), 'unproven', 'release:no_match').of(
      'release',
    );
    expect(found.next).toContain(advice);
    expect(found.summary).toContain(Object.values(other)[0]);
  });
});

describe('tracker', () => {
  test('a canary that never comes back is unproven', () => {
    expectRun(simulate({ canary: canary(999) }), 'unproven', 'tracker:canary_missing');
  });

  test('only a read after the canary can show zero errors', () => {
    const errors = (second, view) => events(view, { new: Number(second >= 25) });
    expectRun(simulate({ canary: canary(20), errors }), 'failed', 'errors:errors_seen');
  });

  test('a canary from before the traffic was in does not count', () => {
    expectRun(simulate({ canary: () => ({ kind: 'canary', state: 'returned', sentAt: at(0) }) }), 'unproven');
  });

  test('drop statistics get their whole wait, even when the sessions have caught up', () => {
    const world = { sessions: (second) => sessions({ healthy: second }, second < 31 ? MINUTE : MINUTE + 60_000) };
    const settings = { timeoutMs: 300_000, tracker: { settleMs: 180_000 } };
    const late = { ...world, drops: (second) => drops({ [QUOTA]: Number(second > 170) }) };
    expectRun(simulate(late, settings), 'unproven', 'tracker:errors_lost');
    const run = expectRun(simulate({ ...world, canary: assumed }, settings), 'verified');
    expect(run.second).toBe(185);
    expect(run.of('tracker').notes[0]).toContain('assumed');
  });

  test('without a canary, accepted events must become readable', () => {
    expectRun(
      simulate({ canary: assumed, drops: (second) => drops({ accepted: second > 1 ? 2 : 0 }) }),
      'unproven',
      'tracker:ingestion_lag',
    );
  });

  test('a lost error is unproven, and ends the run once all else is in', () => {
    expect(expectRun(simulate({ drops: () => drops({ [QUOTA]: 1 }) }), 'unproven', 'tracker:errors_lost').second).toBe(
      10,
    );
  });

  test('a straddling minute counts whole, an hour by its growth, and an earlier minute not at all', () => {
    expectRun(simulate({ drops: () => drops({ [QUOTA]: 9 }, MINUTE - 60_000) }), 'verified');
    expectRun(simulate({ drops: () => drops({ [QUOTA]: 9 }, HOUR, 3_600_000) }), 'verified');
    expectRun(
      simulate({ drops: (second) => drops({ [QUOTA]: second < 4 ? 9 : 10 }, HOUR, 3_600_000) }),
      'unproven',
      'tracker:errors_lost',
    );
  });

  test('accepted and deliberate drops are notes', () => {
    const world = {
      drops: () => drops({ 'lost/client_discard/sample_rate': 2, 'deliberate/client_discard/before_send': 1 }),
    };
    const { notes } = expectRun(simulate(world, { tracker: { acceptLoss: ['sample_rate'] } }), 'verified').of(
      'tracker',
    );
    expect(notes.join()).toMatch(/sample_rate.*before_send/);
  });

  test('bad sessions need an event or a drop to explain them', () => {
    const bad = { sessions: (second) => sessions({ healthy: second, bad: 2 }) };
    expectRun(simulate(bad), 'unproven', 'tracker:unexplained_sessions');
    expectRun(
      simulate({
        ...bad,
        drops: (second) => drops({ 'deliberate/client_discard/before_send': second > 30 ? 2 : 0 }),
      }),
      'verified',
    );
  });

  test('bad sessions that only a dropped repeat explains are unproven, unless that is accepted', () => {
    const world = {
      sessions: (second) => sessions({ healthy: second, bad: 2 }),
      drops: () => drops({ 'repeated/client_discard/event_processor': 2 }),
    };
    expectRun(simulate(world), 'unproven', 'errors:repeated_errors');
    expectRun(simulate(world, { errors: { max: 2 } }), 'verified');
    expectRun(simulate(world, { tracker: { acceptLoss: ['event_processor'] } }), 'verified');
    expectRun(simulate({ drops: world.drops }), 'verified');
  });

  test.each([
    ['errors', (_, view) => events(view, {}, { stored: 0 })],
    ['drops', () => ({ ...drops(), anyEvent: false })],
  ])('a query for %s that does not even show the test event proves nothing', (id, read) => {
    expectRun(simulate({ [id]: read }), 'unproven', 'tracker:unreadable');
  });

  test('missing statistics are a gap unless accepted; missing sessions are a note', () => {
    const absent = () => ({ kind: 'absent', detail: 'none here' });
    expectRun(simulate({ drops: absent }), 'unproven', 'tracker:errors_lost');
    expectRun(simulate({ drops: absent }, { tracker: { acceptLoss: ['no_statistics'] } }), 'verified');
    expectRun(simulate({ sessions: absent, ...tagged(tag()) }), 'verified');
  });
});

describe('errors', () => {
  const counting = (counts) => ({ errors: (_, view) => events(view, counts) });

  test('a verified record states its bound', () => {
    const { evidence, summary } = simulate({}, { traffic: { minRequests: 300 } }).of('errors');
    expect(evidence.bound.rate_below).toBeCloseTo(1 - 0.05 ** (1 / 300), 8);
    expect(summary).toBe('0 errors in 300 requests: the rate is below 0.994% at 95% confidence');
  });

  test('max is how many are allowed', () => {
    expectRun(simulate(counting({ new: 2 }), { errors: { max: 2 } }), 'verified');
    expect(
      expectRun(simulate(counting({ new: 2, unknown: 1 }), { errors: { max: 2 } }), 'failed', 'errors:errors_seen')
        .second,
    ).toBe(0);
  });

  test('an excess of older issues alone is unproven, and comparing is suggested', () => {
    expect(expectRun(simulate(counting({ known: 4 })), 'unproven', 'errors:known_errors').of('errors').next).toContain(
      '--compare',
    );
    expectRun(simulate(counting({ known: 4, new: 1 })), 'failed');
  });

  test.each([['shop@1.9.0'], [null]])('errors under %s count from stableFor after live', (release) => {
    const erring = (second) => tagged(tag({ release, errors: 1, lastErrorAt: at(second) }));
    expectRun(simulate(erring(5)), 'verified');
    expectRun(simulate(erring(6)), 'unproven', 'errors:misfiled_errors');
    expectRun(simulate(erring(6), { errors: { ignoreReleases: [release ? 'shop@1.*' : '*'] } }), 'verified');
  });

  test("an earlier attempt's error does not fail a deploy that has yet to replace the old containers", () => {
    const errors = (_, view) =>
      events(
        view,
        { new: 1 },
        { buckets: [inSecond(-900, 'new', 1)], tags: [tag({ errors: 1, lastAt: at(-900), lastErrorAt: at(-900) })] },
      );
    const containers = (second) => fleet([unit(second < 3 ? { createdAt: at(-1800) } : { id: 'b', createdAt: at(3) })]);
    expectRun(
      simulate({ errors, containers, probe: (second) => probe(second < 4 ? 'other_release' : 'expected') }),
      'verified',
    );
  });

  test('a count that may be too low cannot pass', () => {
    const errors = (_, view) => events(view, {}, { incomplete: 'too many' });
    expectRun(simulate({ errors }), 'unproven', 'errors:partial');
  });

  test('errors that could not be read are null, not zero', () => {
    expect(
      expectRun(simulate({ errors: () => gap() }), 'unproven', 'errors:unreachable').of('errors').evidence.events,
    ).toBeNull();
  });
});

test('blocked ends once the other sources have had stableFor, and failed comes before it', () => {
  const denied = () => gap('denied', { question: 'Which token?' });
  expect(expectRun(simulate({ errors: denied, drops: (second) => second >= 2 && drops() }), 'blocked').second).toBe(5);
  const outage = (second) => served(second, [row(20), row(Number(second === 3), { status: 500 })]);
  expectRun(simulate({ errors: denied, traffic: outage }), 'failed', 'errors:server_errors');
  expectRun(simulate({ errors: denied, containers: () => fleet([unit({ state: 'unpullable' })]) }), 'failed');
});
