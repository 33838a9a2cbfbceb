import { expect, test } from 'vitest';
import { at, expectRun, gap, probe, simulate } from '../support/simulation.js';

const during = (from, to, reading) => ({ probe: (second) => (second >= from && second <= to ? reading : probe()) });

test('a healthy release verifies once it has been stable and has settled', () => {
  const run = expectRun(simulate(), 'verified');
  expect(run.findings.map(({ id }) => id)).toEqual(['url', 'containers', 'traffic', 'release', 'tracker', 'errors']);
  expect(run.second).toBe(10);
});

test('wrong answers at start-up only put off live', () => {
  expect(expectRun(simulate(during(0, 9, probe('wrong'))), 'verified').live).toBe(at(10));
});

test('an answer that is still wrong at the timeout fails, and no earlier', () => {
  expect(expectRun(simulate(during(0, 99, probe('wrong'))), 'failed', 'url:wrong_answer').second).toBe(60);
});

test('two misses in a row are noted, and three fail at once', () => {
  expect(expectRun(simulate(during(2, 3, probe('wrong'))), 'verified').of('url').notes[0]).toContain('2 misses');
  expect(expectRun(simulate(during(2, 4, probe('wrong'))), 'failed', 'url:wrong_answer').second).toBe(4);
});

test('a miss that a later probe overtook is no part of a streak', () => {
  const late = (second) => (second >= 3 && second <= 6 ? probe('wrong', { began: at(1.5) }) : probe());
  expectRun(simulate({ probe: late }), 'verified');
});

test.each([
  ['unreachable', gap()],
  ['redirected', probe('redirected')],
  ['no_match', probe('no_release')],
  ['cached', probe('expected', { cache: { ageMs: 120_000 } })],
  ['cached', probe('expected', { cache: { ageMs: null } })],
  ['cached', probe('other_release', { cache: { ageMs: 1000 } })],
])('%s is unproven, never failed', (reason, reading) => {
  expectRun(simulate(during(0, 99, reading)), 'unproven', `url:${reason}`);
  expectRun(simulate(during(3, 99, reading)), 'unproven', `url:${reason}`);
});

test('a copy that was cached inside the window passes', () => {
  expectRun(simulate(during(0, 99, probe('expected', { cache: { ageMs: 2000 } }))), 'verified');
});

test('another release withdraws live and restarts stableFor', () => {
  const run = expectRun(simulate(during(7, 7, probe('other_release'))), 'verified');
  expect(run.live).toBe(at(8));
  expect(run.second).toBeGreaterThanOrEqual(8 + 5);
});

test('a mixed fleet fails at the timeout, even if the last answer was right', () => {
  expectRun(
    simulate({ probe: (second) => probe(second % 4 === 1 ? 'other_release' : 'expected') }),
    'failed',
    'url:wrong_release',
  );
});

test('probes must pass once more after settling', () => {
  expectRun(simulate({ probe: (second) => (second < 9 ? probe() : null) }), 'unproven', 'url:not_finished');
});

test('an interrupt is unproven, even while the answer is wrong', () => {
  const run = simulate({
    ...during(0, 99, probe('wrong')),
    interruptAt: 3,
  });
  expect(expectRun(run, 'unproven').second).toBe(3);
});

test('misses in a row fail the release only once they have gone on for a tenth of stableFor', () => {
  const settings = { stableForMs: 180_000, timeoutMs: 900_000 };
  expectRun(simulate(during(20, 35, probe('wrong')), settings), 'verified');
  expect(expectRun(simulate(during(20, 99, probe('wrong')), settings), 'failed', 'url:wrong_answer').second).toBe(39);
});
