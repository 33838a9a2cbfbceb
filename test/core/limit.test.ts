// The one test of a measure, and the sums under it.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { binOf, hold } from '../../src/core/comparison/limit.js';
import { addToTimeline, noTimeline, stretchesOf } from '../../src/core/facts/timeline.js';
import {
  addHistogram,
  bucketOf,
  countIn,
  countOver,
  durationBounds,
  histogramOf,
  quantileOf,
} from '../../src/core/histogram.js';
import { coarsen, countOf, periodOf } from '../../src/core/rows.js';

const target = { budget: 0.05, confidence: 0.95 };
const RULE = { limitFor: () => ({ share: 0.05, fewest: 3, shownOver: target, shownUnder: target }) };
const binsOf = (samples) =>
  samples.map((sample, step) => binOf({ from: step * 10_000, until: (step + 1) * 10_000 }, sample));
const stateOf = (samples) =>
  hold(binsOf(samples), RULE, { live: 0, through: samples.length * 10_000, stableForMs: 180_000 }).state;
const requests = fc.array(fc.integer({ min: 1, max: 2000 }), { minLength: 4, maxLength: 40 });

test('no fault within three steps fails a release, however bad it is', () => {
  fc.assert(
    fc.property(requests, fc.nat(), (counts, place) => {
      const isDown = (step) => step >= place % counts.length && step < (place % counts.length) + 3;
      expect(stateOf(counts.map((count, step) => ({ requests: count, bad: isDown(step) ? count : 0 })))).not.toBe(
        'lasting',
      );
    }),
  );
});

test('a share over the limit is never under it, and one under it in every step never fails', () => {
  fc.assert(
    fc.property(requests, fc.infiniteStream(fc.double({ min: 0, max: 0.12, noNaN: true })), (counts, rates) => {
      const samples = counts.map((count) => ({ requests: count, bad: Math.floor(count * rates.next().value) }));
      const [all, bad] = ['requests', 'bad'].map((key) => samples.reduce((sum, sample) => sum + sample[key], 0));
      if (bad >= 0.05 * all) expect(['under', 'passed']).not.toContain(stateOf(samples));
      const capped = samples.map((sample) => ({
        ...sample,
        bad: Math.min(sample.bad, Math.floor(0.05 * sample.requests)),
      }));
      expect(stateOf(capped)).not.toBe('lasting');
    }),
  );
});

test('a fault that is going on is no pass, however good the time before it was', () => {
  fc.assert(
    fc.property(requests, fc.integer({ min: 10, max: 500 }), (counts, bad) => {
      expect(stateOf([...counts.map((count) => ({ requests: count, bad: 0 })), { requests: bad, bad }])).toBe(
        'suspect',
      );
    }),
  );
});

const durations = fc.array(fc.integer({ min: 0, max: 100_000 }), { minLength: 1, maxLength: 50 });

function histogramFor(values, edge) {
  const [bounds, counts] = [durationBounds(edge), []];
  for (const value of values) counts[bucketOf(bounds, value)] = (counts[bucketOf(bounds, value)] ?? 0) + 1;
  return histogramOf(bounds, counts);
}

test('a histogram counts exactly at its edge, adds up in order, and has its median within a bucket', () => {
  fc.assert(
    fc.property(durations, durations, fc.integer({ min: 1, max: 100_000 }), (some, more, edge) => {
      const [all, sum] = [[...some, ...more], addHistogram(histogramFor(some, edge), histogramFor(more, edge))];
      expect(sum).toEqual(histogramFor(all, edge));
      expect([countIn(sum), countOver(sum, edge)]).toEqual([all.length, all.filter((ms) => ms > edge).length]);
      const median = all.toSorted((a, b) => a - b)[Math.ceil(all.length / 2) - 1];
      expect(Math.abs(quantileOf(sum, 0.5) - median)).toBeLessThanOrEqual(0.25 * median + 1);
    }),
  );
});

const seconds = fc.array(fc.tuple(fc.nat(20_000), fc.integer({ min: 1, max: 9 })), { maxLength: 1500, size: 'max' });
const rowsOf = (count) => [{ route: `/${count}`, status: 200, count }];

test('coarse batches and a timeline are bounded, and lose no request and no mark', () => {
  fc.assert(
    fc.property(seconds, fc.nat(20_000), (all, mark) => {
      const batches = all.map(([second, count]) => ({
        process: 'p',
        processStartedAt: null,
        from: second * 1000,
        to: second * 1000 + 1,
        rows: rowsOf(count),
      }));
      const coarse = coarsen(batches, 1000, [mark * 1000]);
      const after = (some) => countOf(some.flatMap(({ from, rows }) => (periodOf([mark * 1000], from) ? rows : [])));
      expect([after(coarse), coarse.length <= 720]).toEqual([after(batches), true]);
      const timeline = noTimeline();
      for (const { from, to, rows } of batches) addToTimeline(timeline, { from, until: to }, rows, 1000);
      const stretches = stretchesOf(timeline);
      expect(stretches.length).toBeLessThanOrEqual(96);
      expect(stretches.map(({ from }) => from)).toEqual(stretches.map(({ from }) => from).sort((a, b) => a - b));
      for (const some of [coarse, stretches])
        expect(countOf(some.flatMap(({ rows }) => rows))).toBe(countOf(batches.flatMap(({ rows }) => rows)));
    }),
    { numRuns: 20 },
  );
});
