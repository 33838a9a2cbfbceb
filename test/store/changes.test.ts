import fc from 'fast-check';
import { expect, test } from 'vitest';
import { changeDecoder, changeEncoder } from '../../src/store/observation-log.js';
import { fleet, unit } from '../support/simulation.js';

test('any sequence of lists, from any sources, is read back as it was written', () => {
  const line = fc.record({ source: fc.constantFrom('a', 'b'), containers: fc.array(fc.record({ id: fc.nat(5) })) });
  fc.assert(
    fc.property(fc.array(line), (lines) => {
      const stored = lines.map(changeEncoder()).map((one) => JSON.parse(JSON.stringify(one)));
      expect(stored.map(changeDecoder())).toEqual(lines);
    }),
  );
});

test('a thousand idle containers take a few bytes, and a change only its own', () => {
  const encode = changeEncoder();
  const read = (restarted) =>
    fleet(Array.from({ length: 1000 }, (_, id) => unit({ id, restarts: Number(id === restarted) })));
  encode(read());
  expect(encode(read()).containers).toEqual([[0, 1000]]);
  expect(encode(read(7)).containers).toEqual([[0, 7], unit({ id: 7, restarts: 1 }), [8, 992]]);
});

test('a line that repeats a missing one is refused', () => {
  expect(() => changeDecoder()({ source: 'a', containers: [[0, 1]] })).toThrow('refers to a line that is missing');
});
