import betainc from '@stdlib/math-base-special-betainc';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decide } from '../../src/core/decide.js';
import { fitsGlob } from '../../src/core/glob.js';
import { observationSchema } from '../../src/core/observations.js';
import { namesRelease } from '../../src/core/releases.js';
import { upperBound } from '../../src/core/statistics.js';
import { at, canary, events, gap, HEALTHY, row, served, simulate } from '../support/simulation.js';

const REQUIRED = ['probe', 'containers', 'traffic', 'errors', 'sessions', 'drops', 'canary'];

const healthyRuns = fc
  .record({
    perSecond: fc.integer({ min: 10, max: 80 }),
    lag: fc.nat(8),
    stable: fc.nat(8),
    settle: fc.nat(8),
    budget: fc.constantFrom(null, 0.05),
  })
  .map(({ perSecond, lag, stable, settle, budget }) => ({
    perSecond,
    world: { traffic: (second) => served(second, second === 0 ? [] : [row(perSecond)]), canary: canary(lag) },
    settings: { stableForMs: stable * 1000, tracker: { settleMs: settle * 1000 }, errors: { budget } },
  }));

const stamped = ({ source, began, at: time }, reading) => ({ ...reading, source, began, at: time });
const SPOILERS = {
  removed: () => [],
  unreachable: (seen) => [stamped(seen, gap())],
  unreadable: (seen) => [stamped(seen, gap('unreadable'))],
  denied: (seen) => [stamped(seen, gap('denied', { question: '?' }))],
  stale: (seen) => [{ ...seen, began: at(-7200), ...(seen.kind === 'canary' && { sentAt: at(-7200) }) }],
  foreign: (seen) => [stamped(seen, HEALTHY.traces())],
};

test('every healthy run verifies, and never claims more requests than there were', () => {
  fc.assert(
    fc.property(healthyRuns, ({ world, settings, perSecond }) => {
      const run = simulate(world, settings);
      expect(run.outcome).toBe('verified');
      expect(run.of('traffic').evidence.requests).toBeLessThanOrEqual(perSecond * run.second);
    }),
  );
});

test('removing or spoiling all observations of any required source never gives verified', () => {
  fc.assert(
    fc.property(
      healthyRuns,
      fc.constantFrom(...REQUIRED),
      fc.constantFrom(...Object.keys(SPOILERS)),
      fc.nat(100),
      ({ world, settings }, source, how, later) => {
        const { policy, observations, second } = simulate(world, settings);
        const spoiled = observations.flatMap((seen) => (seen.source === source ? SPOILERS[how](seen) : [seen]));
        expect(decide(policy, spoiled, at(second + later)).outcome).not.toBe('verified');
      },
    ),
    { numRuns: 300 },
  );
});

test('a source that goes dark at any time before settling never gives verified, nor failed', () => {
  fc.assert(
    fc.property(
      healthyRuns,
      fc.constantFrom(...REQUIRED),
      fc.double({ min: 0, max: 1, noNaN: true }),
      ({ world, settings }, source, share) => {
        const healthy = simulate(world, settings);
        const dark = Math.floor(share * (healthy.second - 1));
        const read = { ...HEALTHY, ...world }[source];
        const flown = healthy.observations.find((seen) => seen.state === 'returned').at;
        fc.pre(source !== 'canary' || at(dark) <= flown);
        expect(
          simulate({ ...world, [source]: (second, view) => (second >= dark ? gap() : read(second, view)) }, settings)
            .outcome,
        ).toBe('unproven');
      },
    ),
    { numRuns: 70 },
  );
});

test('a new error that can be read before the verdict never verifies, and fails the release under max or failOnNew', () => {
  fc.assert(
    fc.property(healthyRuns, fc.nat(100), fc.constantFrom(true, null), ({ world, settings }, pick, failOnNew) => {
      const when = pick % simulate(world, settings).second;
      const errors = (second, view) => events(view, { new: Number(second >= when) });
      const run = simulate({ ...world, errors }, { ...settings, errors: { ...settings.errors, failOnNew } });
      expect(run.outcome).toBe(failOnNew || settings.errors.budget === null ? 'failed' : 'unproven');
    }),
  );
});

test('observations that were stored and read again give the same verdict', () => {
  fc.assert(
    fc.property(healthyRuns, ({ world, settings }) => {
      const run = simulate(world, settings);
      const stored = run.observations.map((seen) => observationSchema.parse(JSON.parse(JSON.stringify(seen))));
      expect(decide(run.policy, stored, run.at).findings).toEqual(run.findings);
    }),
    { numRuns: 30 },
  );
});

test('the bound is the Clopper-Pearson one', () => {
  fc.assert(
    fc.property(fc.integer({ min: 50, max: 1_000_000 }), fc.nat(40), (requests, bad) => {
      expect(betainc(upperBound({ requests, bad }, 0.95), bad + 1, requests - bad)).toBeCloseTo(0.95, 6);
    }),
  );
});

test('a glob matches as the regex that it stands for', () => {
  const word = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 8 });
  fc.assert(
    fc.property(
      word('ab*'),
      word('ab'),
      (pattern, text) => fitsGlob(pattern, text) === new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(text),
    ),
    { numRuns: 2000 },
  );
});

test.each([
  ['shop@2.0.0', 'v2.0.0', true],
  ['3f9c2ab41d7e', '3f9c2ab', true],
  ['shop@2.0.0', 'shop@2.0.0-rc1', false],
  ['shop@2.0.0', 'worker@2.0.0', false],
  ['shop@2.0.0', '2.0', false],
  ['20261225', '2026122', false],
])('%s is named by %s: %s', (release, reported, expected) => {
  expect(namesRelease(release, reported)).toBe(expected);
});
