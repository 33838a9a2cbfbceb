// OpenTelemetry's `target_info` on a metrics page. The lab has the real SDKs.
import { expect, test } from 'vitest';
import { scraping } from '../support/scraping.js';

const good = (value, labels = '') => `http_requests_total{${labels}path="/a",code="200"} ${value}\n`;
const info = (labels) => `target_info{${labels}} 1\n`;
const rows = ({ batches }) => batches[0].rows.map(({ release, count }) => [release, count]);

test.each([
  ['service_version', {}, '', '2.0.0'],
  ["the series' own label first", {}, 'release="shop@2.1.0",', 'shop@2.1.0'],
  ['the attribute that the config names', { release: 'vcs.ref' }, '', '3f9c1ab'],
  ['nothing, if the config says so', { release: false }, '', undefined],
])('the release is %s', async (_, labels, own, release) => {
  const [seen] = await scraping([info('service_version="2.0.0",vcs_ref="3f9c1ab"') + good(3, own)], { labels });
  expect(rows(seen)).toEqual([[release, 3]]);
});

test("a proxy's version is not the app's", async () => {
  const counter = 'traefik_service_requests_total';
  const [seen] = await scraping([`${info('service_version="3.7.0"')}${counter}{code="200"} 3\n`], {}, { counter });
  expect(rows(seen)).toEqual([[undefined, 3]]);
});

test('two releases behind one URL are each counted once', async () => {
  const page = (version, value) => info(`service_version="${version}"`) + good(value);
  const seen = await scraping([page('2.0.0', 10), page('1.9.0', 9000), page('2.0.0', 12), page('1.9.0', 9001)]);
  expect(seen.map((one) => [one.batches[0].from === null, ...rows(one)[0]])).toEqual([
    [true, '2.0.0', 10],
    [true, '1.9.0', 9000],
    [false, '2.0.0', 2],
    [false, '1.9.0', 1],
  ]);
});

test('what an old process shows after an empty page is not taken for new', async () => {
  const start = 'process_start_time_seconds 1700000000\n';
  const [, seen] = await scraping([start, start + info('service_version="2.0.0"') + good(3)]);
  expect([seen.batches[0].from, rows(seen)]).toEqual([null, [['2.0.0', 3]]]);
});

test("a Collector's page of several services is a gap until resource picks one", async () => {
  const service = (job, version, value) =>
    info(`job="${job}",service_version="${version}"`) + good(value, `job="${job}",`);
  const page = (more) => service('shop', '2.0.0', 3 + more) + service('cart', '2.0.0', 50);
  const gap = { reason: 'unreadable', next: expect.stringContaining('traffic.metrics.resource') };
  expect(await scraping([page(0), page(1)])).toMatchObject([gap, gap]);
  expect((await scraping([page(0), page(1)], {}, { resource: { service_name: 'shop' } })).map(rows)).toEqual([
    [['2.0.0', 3]],
    [['2.0.0', 1]],
  ]);
});

test('a page of another environment is a gap, unless resource names that one', async () => {
  const page = info('deployment_environment="eu-1"') + good(3);
  expect(await scraping([page])).toMatchObject([{ reason: 'no_match', detail: expect.stringContaining('eu-1') }]);
  const [seen] = await scraping([page], {}, { resource: { deployment_environment: 'eu-*' } });
  expect(rows(seen)).toEqual([[undefined, 3]]);
});

test('series that gain an empty label at the first error go on, and the error counts', async () => {
  const failed = 'http_requests_total{error_type="500",path="/a",code="500"} 1\n';
  const [, seen] = await scraping([good(900), good(902, 'error_type="",') + failed]);
  expect(seen.batches[0].rows).toMatchObject([
    { status: 200, count: 2 },
    { status: 500, count: 1 },
  ]);
});

test("the SDK's dropped log records are counted by what each of its counters grew", async () => {
  const page = (processed, exported) =>
    `${good(3)}otel_sdk_processor_log_processed_total{error_type="Error"} ${processed}
otel_sdk_exporter_log_exported_total{error_type="Error"} ${exported}\n`;
  const seen = await scraping([page(9, 2), page(13, 2), page(13, 2)], {}, {}, { tracker: { command: 'true' } });
  const lost = (count) => [{ why: 'export_failed', count }];
  expect(seen.map(({ lostLogs }) => lostLogs)).toEqual([lost(9), lost(4), []]);
});
