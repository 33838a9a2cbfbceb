import { afterEach, expect, test, vi } from 'vitest';
import { SharedPool } from '../../src/run/shared-pool.js';

afterEach(() => vi.useRealTimers());

test('runs share answers for minutes and limiters for a day, and each is closed after its last run', async () => {
  vi.useFakeTimers();
  const pool = new SharedPool();
  const closed = [];
  const begin = (name) => {
    const run = {};
    const ended = pool.use(async (shared) => {
      run.limiter = shared.one(
        'limiter',
        () => name,
        (which) => closed.push(which),
      );
      Object.assign(run, { answer: shared.one('answer', () => name), signal: shared.signal });
      await new Promise((finish) => Object.assign(run, { finish }));
    });
    return Object.assign(run, { end: () => run.finish() ?? ended });
  };
  const runs = [begin('a'), begin('b')];
  vi.advanceTimersByTime(6 * 60_000);
  runs.push(begin('c'));
  vi.advanceTimersByTime(24 * 3_600_000);
  runs.push(begin('d'));
  expect(runs.map(({ limiter, answer }) => limiter + answer)).toEqual(['aa', 'aa', 'ac', 'dd']);

  const after = [];
  for (const run of runs) {
    await run.end();
    after.push([runs.filter(({ signal }) => signal.aborted).length, closed.join('')]);
  }
  expect(after).toEqual([
    [0, ''],
    [2, ''],
    [3, 'a'],
    [4, 'ad'],
  ]);
  expect(begin('e')).toMatchObject({ limiter: 'e', answer: 'e' });
});
