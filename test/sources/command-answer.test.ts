import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Gap } from '../../src/kit/source.js';
import { parseAnswer } from '../../src/vendors/command/program.js';

const NOW = Date.UTC(2026, 0, 2);
const parse = (answer) => parseAnswer(typeof answer === 'string' ? answer : JSON.stringify(answer), 'production', NOW);
const one = (more) => ({
  protocol: 1,
  events: [{ time: '2026-01-01T12:00:00.250+02:00', release: 'shop@2.0.0', level: 'error', ...more }],
});

const event = fc.record(
  {
    time: fc.integer({ min: NOW - 3_600_000, max: NOW }).map((ms) => new Date(ms).toISOString()),
    release: fc.constantFrom('shop@2.0.0', 'shop@1.9.0', null),
    level: fc.constantFrom('debug', 'info', 'warn', 'error', 'fatal'),
    seconds: fc.integer({ min: 0, max: 60 }),
    count: fc.nat(1000),
    kind: fc.string(),
    new: fc.boolean(),
  },
  { requiredKeys: ['time', 'release', 'level'] },
);
const answer = fc.record({ protocol: fc.constant(1), events: fc.array(event, { minLength: 1 }) });

test('an event is in whole seconds, with the defaults filled in', () => {
  expect(parse(one({ kind: 'TypeError', new: true })).rows).toEqual([
    {
      ...{ from: Date.UTC(2026, 0, 1, 10), until: Date.UTC(2026, 0, 1, 10, 0, 1) },
      ...{ release: 'shop@2.0.0', environment: 'production', isError: true, count: 1 },
      issue: { id: expect.stringMatching(/^[\da-f]{8}$/), alias: 'TypeError', title: 'TypeError', age: 'new' },
    },
  ]);
});

test.each([
  ['', 'it printed nothing'],
  ['[]', 'it printed no JSON object, but: []'],
  [{ protocol: 2, other: 1 }, 'it speaks protocol 2, and this prodproof knows only 1'],
  [{ events: [] }, 'wrong at "protocol"'],
  [{ protocol: 1 }, 'wrong at "events"'],
  [one({ level: 'eror' }), 'wrong at "events.0.level"'],
  [one({ cuont: 40 }), 'Unrecognized key: "cuont"'],
  [one({ count: -1 }), 'wrong at "events.0.count"'],
  [one({ count: null }), 'wrong at "events.0.count"'],
  [one({ release: undefined }), 'wrong at "events.0.release"'],
  [one({ time: '2026-01-01T12:00:00' }), 'wrong at "events.0.time"'],
  [one({ time: 1767268800 }), 'wrong at "events.0.time"'],
  [one({ time: '2026-01-02T01:00:00Z' }), 'at 2026-01-02T01:00:00Z, which is still to come'],
  [one({ seconds: 3600 }), 'wrong at "events.0.seconds"'],
  [one({ link: 'javascript:alert(1)' }), 'wrong at "events.0.link"'],
])('%j is a gap', (printed, detail) => {
  expect(() => parse(printed)).toThrow(detail);
});

test('every error of a valid answer is counted, in a range that holds its time', () => {
  fc.assert(
    fc.property(answer, (printed) => {
      const events = printed.events.filter(({ count }) => count !== 0);
      const { rows } = parse(printed);
      expect(rows.map(({ release, isError, count }) => [release, isError, count])).toEqual(
        events.map(({ release, level, count = 1 }) => [release, ['error', 'fatal'].includes(level), count]),
      );
      for (const [index, { time, seconds = 0 }] of events.entries()) {
        expect(rows[index].from).toBeLessThanOrEqual(Date.parse(time));
        expect(rows[index].until).toBeGreaterThanOrEqual(Date.parse(time) + Math.max(1, seconds * 1000));
      }
    }),
  );
});

test('an answer that is cut short is a gap', () => {
  fc.assert(
    fc.property(answer, fc.nat(), (printed, cut) => {
      const text = JSON.stringify(printed);
      expect(() => parse(text.slice(0, cut % text.length))).toThrow(Gap);
    }),
  );
});

test('any value in any field gives a gap or whole counts, and never a crash', () => {
  const key = fc.constantFrom('time', 'seconds', 'release', 'level', 'count', 'environment', 'kind', 'new', 'link');
  fc.assert(
    fc.property(key, fc.jsonValue(), (name, value) => {
      let rows = [];
      try {
        ({ rows } = parse(one({ [name]: value })));
      } catch (error) {
        expect(error).toBeInstanceOf(Gap);
      }
      for (const { from, until, count } of rows)
        expect([from < until, Number.isInteger(count) && count > 0]).toEqual([true, true]);
    }),
  );
});
