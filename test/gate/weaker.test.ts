import { expect, test } from 'vitest';
import { weakerKeys } from '../../src/agents/gate/weaker.js';
import { settingsOf } from '../../src/config/digest.js';
import { loadConfig } from '../../src/config/load.js';

const PROBE = { url: 'https://shop.example.com/healthz' };
const SYNTHETIC = { urls: ['https://shop.example.com/'] };
const ENV = { SENTRY_ORG: 'acme', SENTRY_PROJECT: 'shop', SENTRY_RELEASE: 'shop@2' };

async function settings(more, env = ENV) {
  const { config, secrets } = await loadConfig({ probes: [PROBE], ...more }, { env });
  return settingsOf(config, secrets);
}
const weaker = async (used, wanted) => weakerKeys(await settings(used), await settings(wanted));
const keys = async (used, wanted) => (await weaker(used, wanted)).map(({ key }) => key);

test.each([
  ['stableFor', { stableFor: '1s' }, {}],
  ['stableFor', { timeout: '5m' }, {}],
  ['interval', { interval: '1m' }, {}],
  ['probes[1]', {}, { probes: [PROBE, { url: 'https://shop.example.com/cart' }] }],
  ['probes[0].contains', {}, { probes: [{ ...PROBE, contains: 'ok' }] }],
  ['probes[0].release', {}, { probes: [{ ...PROBE, release: { header: 'x-release' } }] }],
  ['probes[0].status', { probes: [{ ...PROBE, status: [200, 503] }] }, { probes: [{ ...PROBE, status: 200 }] }],
  ['probes[0].status', {}, { probes: [{ ...PROBE, status: 200 }] }],
  ['probes[0].cacheBust', { probes: [{ ...PROBE, cacheBust: false }] }, {}],
  ['probes[0].assets', { probes: [{ ...PROBE, assets: false }] }, {}],
  ['containers[0]', {}, { containers: [{ docker: { name: 'shop' } }] }],
  [
    'containers[0].image',
    { containers: [{ docker: { name: 'a' } }] },
    { containers: [{ docker: { name: 'a' }, image: 'a:2' }] },
  ],
  ['traffic.minRequests', { traffic: { minRequests: 1 } }, {}],
  ['traffic.monitorsPerMinute', {}, { traffic: { monitorsPerMinute: 30 } }],
  ['traffic.monitorsPerMinute', { traffic: { monitorsPerMinute: 10 } }, { traffic: { monitorsPerMinute: 30 } }],
  ['traffic.backgroundPerMinute', { traffic: { backgroundPerMinute: 0 } }, {}],
  ['traffic.paths./refund', {}, { traffic: { paths: { '/refund': 5 } } }],
  ['traffic.paths./refund', { traffic: { paths: { '/refund': 1 } } }, { traffic: { paths: { '/refund': 5 } } }],
  ['traffic.accept4xx', { traffic: { accept4xx: [401] } }, {}],
  ['traffic.failWhen', {}, { traffic: { failWhen: { result: 'error' } } }],
  ['traffic.synthetic', { traffic: { synthetic: SYNTHETIC } }, {}],
  [
    'traffic.synthetic.after',
    { traffic: { synthetic: { ...SYNTHETIC, after: '1s' } } },
    { traffic: { synthetic: SYNTHETIC } },
  ],
  ['tracker.settle', { tracker: { settle: '1s' } }, {}],
  ['tracker.canary', { tracker: { canary: false } }, {}],
  ['tracker.acceptLoss', { tracker: { acceptLoss: ['sample_rate'] } }, {}],
  ['errors.max', { errors: { max: 5 } }, { errors: { max: 1 } }],
  ['errors.max', { errors: { max: 5 }, compare: false }, { compare: false }],
  ['errors.max', {}, { errors: { max: 0 } }],
  ['errors.budget', { errors: { budget: '5%' } }, { errors: { budget: '1%' } }],
  ['errors.confidence', { errors: { confidence: '60%' } }, {}],
  ['errors.failOnNew', { errors: { failOnNew: false } }, {}],
  ['errors.failOnNew', {}, { errors: { failOnNew: true } }],
  ['errors.failOnNew', { errors: { failOnNew: false } }, { errors: { failOnNew: true } }],
  ['errors.ignoreReleases', { errors: { ignoreReleases: ['*'] } }, {}],
  ['errors.ignoreIssues', { errors: { ignoreIssues: ['SHOP-1'] } }, {}],
  ['errors.ignoreQueries', { errors: { ignoreQueries: ['level:error'] } }, {}],
  ['compare', { compare: false }, { errors: { max: 0 } }],
  ['compare.errors.points', { compare: { errors: '5%' } }, { compare: { errors: '1%' } }],
  ['compare.errors', { compare: { errors: '1%' } }, {}],
  ['compare.errors', {}, { compare: { errors: '0.1%' } }],
  ['compare.changed', { compare: { changed: '/api/v1/*' } }, {}],
  ['compare.changed', { compare: { changed: ['/a', '/b'] } }, { compare: { changed: '/b' } }],
  ['compare.latency', { compare: { latency: false } }, { compare: true }],
  ['alongside', { alongside: true }, { alongside: 'shop@1' }],
  ['latency', {}, { latency: { under: '1s', budget: '5%' } }],
  ['latency.under', { latency: { under: '9s', budget: '5%' } }, { latency: { under: '1s', budget: '5%' } }],
  ['checks[smoke]', { checks: [{ id: 'smoke', cmd: 'x', required: false }] }, { checks: [{ id: 'smoke', cmd: 'x' }] }],
  ['checks[a].contains', { checks: [{ id: 'a', cmd: 'x' }] }, { checks: [{ id: 'a', cmd: 'x', contains: 'ok' }] }],
])('a weaker %s is named, and a stricter one is fine (%#)', async (key, weak, strict) => {
  expect([await keys(weak, strict), await keys(strict, weak)]).toEqual([[key], []]);
});

test.each([
  ['service', { service: 'blog' }, {}],
  ['probes[0]', { probes: [{ url: 'https://staging.example.com/healthz' }] }, {}],
  ['traffic.ignorePaths', { traffic: { ignorePaths: [] } }, {}],
  ['traffic.metrics', { traffic: { metrics: { urls: ['http://shop/metrics'] } } }, {}],
  ['tracker.sentry.org', { tracker: { sentry: { org: 'other' } } }, {}],
  ['errors.budget', { errors: { budget: '0.1%' } }, {}],
  ['errors.max', { errors: { max: 5 } }, {}],
  ['compare.errors', { compare: { errors: '0.5%' } }, {}],
  ['compare.errors', { compare: { errors: '2x' } }, {}],
  ['compare.lookback', { compare: { lookback: '1m' } }, { compare: true }],
  ['alongside', { alongside: 'shop@1' }, {}],
  ['checks[a].cmd', { checks: [{ id: 'a', cmd: 'true' }] }, { checks: [{ id: 'a', cmd: 'npm test' }] }],
])('another %s has no order, and is weaker both ways', async (key, one, other) => {
  expect([await keys(one, other), await keys(other, one)]).toEqual([[key], [key]]);
});

test.each([
  ['stableFor', { stableFor: '1s' }, {}, 'stableFor was 1s, and is 3m in the config'],
  ['compare', { compare: false }, {}, 'compare was off, and is on in the config'],
  ['errors.max', {}, { compare: false }, 'errors.max was not set, and is 0 in the config'],
  ['compare.errors', { compare: { errors: '5%' } }, {}, 'compare.errors was 5%, and is not set in the config'],
])('a difference in %s shows both values', async (key, used, wanted, text) => {
  expect(await weaker(used, wanted)).toEqual([{ key, text }]);
});

test('the settings hold no secret', async () => {
  const probe = {
    url: 'https://u:hunter22@shop.example.com/?token=t0ps3cret',
    headers: { 'x-a': 'h3ader' },
    contains: '${API_KEY}',
  };
  const text = JSON.stringify(await settings({ probes: [probe] }, { ...ENV, API_KEY: 'k3y-value' }));
  expect(text.match(/hunter22|t0ps3cret|h3ader|k3y-value|\$\{API_KEY\}/g)).toEqual(['${API_KEY}']);
});
