// The response times that a metrics page gives a comparison.
import { expect, test } from 'vitest';
import { atOnce } from '../../src/kit/traffic/pacer.js';
import { newBucketBudget, PageDurations } from '../../src/vendors/metrics/durations.js';
import { parsePage } from '../../src/vendors/metrics/exposition.js';
import { totalOf } from '../support/production.js';
import { scraping } from '../support/scraping.js';

const HISTOGRAM = 'http_request_duration_seconds';
const counter = (value) => `http_requests_total{path="/a",code="200"} ${value}\n`;
const buckets = (labels, counts, name = HISTOGRAM) =>
  ['0.05', '0.1', '0.5', '+Inf'].map((le, at) => `${name}_bucket{${labels},le="${le}"} ${counts[at]}\n`).join('');
const compared = (pages, more = {}, metrics = {}) => scraping(pages, {}, metrics, more);
const timed = ({ batches }) =>
  batches[0].rows.filter(({ durations }) => durations).map(({ status, durations }) => [status, durations]);

test('the answers of each status are timed by what each bucket grew, and one that did not grow still bounds them', async () => {
  const page = (good, bad) => counter(1) + buckets('path="/a",code="200"', good) + buckets('path="/a",code="500"', bad);
  const [, seen] = await compared([page([5, 5, 5, 5], [0, 0, 0, 0]), page([5, 5, 12, 14], [9, 9, 9, 9])]);
  expect(timed(seen)).toEqual([
    [
      200,
      [
        [100, 500, 7],
        [500, null, 2],
      ],
    ],
    [500, [[0, 50, 9]]],
  ]);
});

test('a histogram without statuses times every answer', async () => {
  const [seen] = await compared([counter(3) + buckets('path="/a"', [3, 3, 3, 3])]);
  expect(timed(seen)).toEqual([[null, [[0, 50, 3]]]]);
});

test('series with different buckets are not mixed up', async () => {
  const other = `${HISTOGRAM}_bucket{le="0.2",path="/a",zone="b"} 4\n${HISTOGRAM}_bucket{le="+Inf",path="/a",zone="b"} 4\n`;
  const [seen] = await compared([counter(7) + buckets('path="/a"', [3, 3, 3, 3]) + other]);
  expect(timed(seen)[0][1]).toEqual([
    [0, 50, 3],
    [0, 200, 4],
  ]);
});

test.each([
  ['no histogram', {}, counter(3), 'name it in latency.histogram'],
  ['buckets that are no counts', {}, counter(3) + buckets('path="/a"', Array(4).fill('NaN')), ''],
  [
    'an unknown unit',
    { counter: 'took_count' },
    `took_count{code="200"} 3\n${buckets('code="200"', [3, 3, 3, 3], 'took')}`,
    'Set latency.unit',
  ],
  [
    "another counter's histogram",
    { counter: 'jobs_total' },
    `jobs_total{code="200"} 3\n${buckets('path="/a"', [3, 3, 3, 3])}`,
    'no histogram with buckets belongs to jobs_total',
  ],
])('%s is no gap', async (_, metrics, page, note) => {
  const [seen] = await compared([page], {}, metrics);
  expect([seen.kind, totalOf(seen), timed(seen)]).toEqual(['requests', 3, []]);
  expect(seen.notes?.join() ?? '').toContain(note);
});

test('the latency key needs the buckets even when nothing is compared, and then only its own', async () => {
  const [page, latency] = [counter(4) + buckets('path="/a"', [3, 3, 3, 4]), { under: '500ms', budget: '5%' }];
  const durations = async (more) => timed((await compared([page], more))[0]).flatMap(([, all]) => all);
  expect(await durations({ latency })).toEqual([
    [0, 50, 3],
    [500, null, 1],
  ]);
  expect(await durations({ latency, compare: { latency: false } })).toEqual([
    [0, 500, 3],
    [500, null, 1],
  ]);
  expect(await durations({ compare: false })).toEqual([]);
});

test('buckets do not hide a restart', async () => {
  const page = (started, count) => () =>
    `process_start_time_seconds ${started()}\n${counter(count)}${buckets('path="/a"', Array(4).fill(count))}`;
  const [, seen] = await compared([page(() => 1.7e9, 50), page(() => Date.now() / 1000, 40)]);
  expect([totalOf(seen, ({ status }) => status === 200), timed(seen)]).toEqual([40, [[null, [[0, 50, 40]]]]]);
});

test.each([
  ['are not timed', undefined, undefined, 'some of the replicas only'],
  ['keep the two that latency.under needs', { under: 500 }, 2, 'fewer buckets'],
])('replicas beyond the budget of buckets %s, and say so', (_, latency, left, note) => {
  const [budget, policy] = [{ ...newBucketBudget(), left: 4 }, { compare: { latency: 1.5 } }];
  const page = parsePage(buckets('path="/a"', [1, 1, 1, 1]), [`${HISTOGRAM}_bucket`]);
  const [first, second] = [0, 1].map(() => new PageDurations('http_requests_total', latency, policy, budget));
  function* pickAll(samples) {
    yield;
    return samples;
  }
  const sizes = [first, second, first, second].map((one) => atOnce(one.find(page, true, pickAll))?.values.size);
  expect(sizes).toEqual([4, left, 4, left]);
  expect([first.notes(), second.notes()]).toEqual([[], [expect.stringContaining(note)]]);
});
