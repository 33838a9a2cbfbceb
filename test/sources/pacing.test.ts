import { expect, test } from 'vitest';
import { Pacer } from '../../src/kit/traffic/pacer.js';
import { Turns } from '../../src/vendors/metrics/page.js';

test('timers fire and short jobs finish while a long job runs, which stops with the run', async () => {
  const [pacer, run] = [new Pacer(), new AbortController()];
  function* endless() {
    for (;;) yield;
  }
  const long = pacer.run(endless(), run.signal);
  expect(await pacer.run([].values(), run.signal)).toBeUndefined();
  setTimeout(() => run.abort(), 1);
  expect(await long).toBeNull();
});

test('few replicas are read at once, and those that hang hold up no other', async () => {
  const turns = new Turns();
  let started = 0;
  const hang = () => new Promise(() => started++);
  for (let replica = 0; replica < 5; replica += 1) turns.take(hang, String);
  const last = turns.take(async () => 'page', String);
  expect(started).toBe(4);
  expect(await last).toBe('page');
});
