// Whether a fault lasts is told from the times of the error buckets, so they must be short however Sentry is read.
import { describe, expect, test } from 'vitest';
import { Production } from '../support/production.js';

const SECOND = 1000;
const total = (buckets) => buckets.reduce((sum, { count }) => sum + count, 0);
/** How long the events are certain to have gone on. */
const spanOf = (buckets) =>
  Math.max(...buckets.map(({ from }) => from)) - Math.min(...buckets.map(({ until }) => until));

/** The buckets of a first read, with errors at these seconds of a window that opened 3 minutes ago. */
async function bucketsOf(hasSearch, fill, errors = {}) {
  const world = await Production.open();
  Object.assign(world.config, { timeout: '15m', stableFor: '3m', errors });
  world.tracker.hasSearch = hasSearch;
  const start = Math.floor(Date.now() / SECOND) * SECOND - 180 * SECOND;
  fill((second, more) => world.error({ at: start + second * SECOND, ...more }));
  const seen = await (await world.source('sentry:errors'))({ windowStart: start });
  expect(seen.incomplete).toBeUndefined();
  return seen.recount.buckets;
}

describe.each([
  ['more rows than the event search reads by the second', true],
  ['the issue list', false],
])('with %s', (_, hasSearch) => {
  test('steady errors come in short buckets, which show how long they went on', async () => {
    const buckets = await bucketsOf(hasSearch, (add) => {
      for (let second = 0; second <= 170; second += 1) for (const title of ['A', 'B']) add(second, { title });
    });
    expect([total(buckets), spanOf(buckets)]).toEqual([342, 169 * SECOND]);
    expect(Math.max(...buckets.map(({ from, until }) => until - from))).toBeLessThanOrEqual(20 * SECOND);
  });

  test('a hiccup stays short, and so do errors of which a search ignores the first', async () => {
    const fill = (add) => {
      add(0, { title: 'A', 'browser.name': 'Bot' });
      for (let second = 10; second <= 13; second += 1)
        for (let kind = 0; kind < 80; kind += 1) add(second, { title: kind ? `Kind ${kind}` : 'A' });
      add(170, { title: 'Late', 'browser.name': 'Bot' });
    };
    const buckets = await bucketsOf(hasSearch, fill, { ignoreQueries: ['browser.name:Bot'] });
    const counted = buckets.filter(({ ignoredBy }) => !ignoredBy);
    expect([total(counted), spanOf(counted)]).toEqual([320, 2 * SECOND]);
  });
});
