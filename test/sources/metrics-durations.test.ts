// The response times that a metrics page gives a comparison.
import { expect, test } from 'vitest';
import { newBucketBudget, PageDurations } from '../../src/vendors/metrics/durations.js';
import { parsePage } from '../../src/vendors/metrics/exposition.js';
import { totalOf } from '../support/production.js';
import { scraping } from '../support/scraping.js';

const HISTOGRAM = 'http_request_duration_seconds';
const counter = (value) => `http_requests_total{path="/a",code="200"} ${value}\n`;
const buckets = (labels, counts, name = HISTOGRAM) =>
  ['0.05', '0.1', '0.5', '+Inf'].map((le, at) => `${name}_bucket{${labels},le="${le}"} ${counts[at]}\n`).join('');
const compared = (pages, more = {}, metrics = {}) => scraping(pages, {}, metrics, { compare: true, ...more });
const timed = ({ batches }) =>
  batches[0].rows.filter(({ status }) => status === 'timed').map(({ path, durations }) => [path, durations]);

test('good answers are timed by what each bucket grew, and one that did not grow still bounds them', async () => {
  const page = (good, bad) => counter(1) + buckets('path="/a",code="200"', good) + buckets('path="/a",code="500"', bad);
  const [, seen] = await compared([page([5, 5, 5, 5], [0, 0, 0, 0]), page([5, 5, 12, 14], [9, 9, 9, 9])]);
  expect(timed(seen)).toEqual([
    [
      '/a',
      [
        [100, 500, 7],
        [500, null, 2],
      ],
    ],
  ]);
});

test('a histogram without statuses times every answer', async () => {
  const [seen] = await compared([counter(3) + buckets('path="/a"', [3, 3, 3, 3])]);
  expect(timed(seen)).toEqual([['/a', [[0, 50, 3]]]]);
});

test('series with different buckets are not mixed up', async () => {
  const other = `${HISTOGRAM}_bucket{le="0.2",path="/a",method="PUT"} 4\n${HISTOGRAM}_bucket{le="+Inf",path="/a",method="PUT"} 4\n`;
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

test('with the latency key both kinds of row are given, and with compare.latency off only its own', async () => {
  const [page, latency] = [counter(4) + buckets('path="/a"', [3, 3, 3, 4]), { under: '500ms', budget: '5%' }];
  const kinds = async (more) => (await compared([page], more))[0].batches[0].rows.map((row) => [row.status, row.count]);
  const own = [
    [200, 4],
    ['fast', 3],
    ['slow', 1],
  ];
  expect(await kinds({ latency })).toEqual([...own, ['timed', 4]]);
  expect(await kinds({ latency, compare: { latency: false } })).toEqual(own);
});

test('buckets do not hide a restart', async () => {
  const page = (started, count) => () =>
    `process_start_time_seconds ${started()}\n${counter(count)}${buckets('path="/a"', Array(4).fill(count))}`;
  const [, seen] = await compared([page(() => 1.7e9, 50), page(() => Date.now() / 1000, 40)]);
  expect([totalOf(seen, ({ status }) => status === 200), timed(seen)]).toEqual([40, [['/a', [[0, 50, 40]]]]]);
});

test('replicas beyond the budget of buckets are not timed, and say so', () => {
  const budget = { ...newBucketBudget(), left: 4 };
  const page = parsePage(buckets('path="/a"', [1, 1, 1, 1]), [`${HISTOGRAM}_bucket`]);
  const [first, second] = [0, 1].map(() => new PageDurations('http_requests_total', undefined, budget));
  expect([first, second, first, second].map((one) => one.find(page, true)?.samples.length)).toEqual([
    4,
    undefined,
    4,
    undefined,
  ]);
  expect(second.notes()).toEqual([expect.stringContaining('some of the replicas only')]);
});
