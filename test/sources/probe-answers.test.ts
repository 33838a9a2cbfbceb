import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { answersAs } from '../../src/core/releases.js';
import { mismatch } from '../../src/probes/answer.js';
import { expectOutcome, Production } from '../support/production.js';

const reply =
  (status, body = '', headers = {}) =>
  (_, response) =>
    response.writeHead(status, headers).end(body);
const routes = (table) => (request, response) => table[request.url.split('?')[0]](request, response);
const to = (location, headers) => reply(302, '', { location, ...headers });

/** The answer of a probe, or the reason of its gap. */
async function probe(answer, { path = '/healthz', ...settings } = {}) {
  const world = await Production.open();
  world.app.answer = answer;
  world.config.probes = [{ url: world.url + path, ...settings }];
  const seen = await (await world.source('probe:0'))();
  return seen.answer ?? seen.reason;
}

describe('a body under status 200', () => {
  test.each([
    '{"status":"DOWN"}',
    '\ufeff{"status":"OUT_OF_SERVICE","groups":[]}',
    '{"Status":"Unhealthy"}',
    '{"healthy":false}',
    '{"ok":false}',
    '{"status":"error","info":{},"error":{"db":{"status":"down"}}}',
    '{"status":"fail","id":"a"}',
    '{"ready":false}',
    '"DOWN"',
    'Unhealthy\n',
    'NOT OK',
    'ERROR: no database',
    '<html><body>DOWN</body></html>',
  ])('%j is a miss', async (body) => {
    expect(await probe(reply(200, body))).toBe('wrong');
  });

  test.each([
    ['/healthz', '{"status":"Degraded"}'],
    ['/healthz', '{"status":"UP","components":{"mail":{"status":"DOWN"}}}'],
    ['/healthz', '{"status":"ok","error":false,"maintenance":false}'],
    ['/healthz', 'OK, 0 down'],
    ['/orders/7', '{"id":7,"status":"failed"}'],
    ['/', 'Down jackets are on sale'],
    ['/', '<h1>Error handling</h1><p>What to do when it is down'],
  ])('%s with %j passes', async (path, body) => {
    expect(await probe(reply(200, body), { path })).toBe('expected');
  });

  test('a matching `contains` does not hide it, and an expected refusal is none', async () => {
    expect(await probe(reply(200, '{"ok":false}'), { contains: 'ok' })).toBe('wrong');
    expect(await probe(reply(401, '{"status":"error"}'), { status: 401 })).toBe('expected');
  });
});

describe('redirects', () => {
  const moved = routes({ '/healthz': to('/later'), '/later': reply(200, 'Back soon') });

  test('another page passes only by what it shows', async () => {
    expect(await probe(moved)).toBe('redirected');
    expect(await probe(moved, { contains: 'Welcome' })).toBe('wrong');
    expect(await probe(moved, { contains: 'soon' })).toBe('expected');
  });

  test('a trailing slash is the same page, and a new query is not', async () => {
    expect(await probe(routes({ '/healthz': to('/healthz/'), '/healthz/': reply(200) }))).toBe('expected');
    const byQuery = (request, response) =>
      (request.url.includes('page=') ? reply(200) : to('?page=sorry'))(request, response);
    expect(await probe(byQuery)).toBe('redirected');
  });

  test('cookies are sent on, beside the configured ones', async () => {
    const cookies = ['a=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT', 'b=2; Path=/other', 'c=3; Max-Age=0'];
    const gate = (request, response) =>
      (request.headers.cookie === 'mine=0; a=1' ? reply(200) : to('/healthz', { 'set-cookie': cookies }))(
        request,
        response,
      );
    expect(await probe(gate, { headers: { Cookie: 'mine=0' } })).toBe('expected');
  });

  test('steady ones after going live are no pass', async () => {
    const world = await Production.open();
    let count = 0;
    world.app.answer = routes({
      '/healthz': (request, response) => (count++ % 2 ? to('/later') : reply(200))(request, response),
      '/later': reply(200),
    });
    Object.assign(world.config, { probes: [{ url: `${world.url}/healthz` }], stableFor: '2s', timeout: '5s' });
    expectOutcome(await world.verify(), 'unproven', 'url:redirected');
  });
});

describe('edges', () => {
  test.each([
    [401, { server: 'Vercel', 'set-cookie': '_vercel_sso_nonce=a' }, ''],
    [403, { 'x-vercel-mitigated': 'deny' }, ''],
    [403, { server: 'cloudflare' }, 'error code: 1020'],
    [302, { location: 'https://acme.cloudflareaccess.com/cdn-cgi/access/login/shop' }, ''],
    [202, { 'x-amzn-waf-action': 'challenge' }, ''],
    [403, { server: 'awselb/2.0' }, ''],
    [403, { server: 'CloudFront' }, '<H2>The request could not be satisfied.</H2>'],
    [403, { server: 'AkamaiGHost' }, '<H1>Access Denied</H1>'],
    [403, { 'x-azure-ref': 'a' }, '<h2>The request is blocked.</h2>'],
    [401, { 'x-goog-iap-generated-response': 'true' }, ''],
    [401, { server: 'Netlify' }, '<title>Password Protection</title>'],
    [401, { server: 'Caddy', 'www-authenticate': 'Basic realm="restricted"' }, ''],
  ])('%i with %j is a wall', async (status, headers, body) => {
    expect(await probe(reply(status, body, headers))).toBe('unreachable');
  });

  test.each([
    [401, { server: 'Vercel', 'x-vercel-id': 'a' }, '{"error":"no session"}'],
    [403, { server: 'cloudflare', 'cf-ray': 'a' }, '<h1>Forbidden</h1>'],
    [502, { server: 'cloudflare' }, '<div id="cf-error-details">Bad gateway'],
    [503, { server: 'awselb/2.0' }, ''],
    [403, { 'x-cache': 'Error from cloudfront' }, 'Forbidden'],
    [403, { 'x-azure-ref': 'a' }, 'Forbidden'],
    [500, { server: 'Netlify' }, ''],
    [401, { server: 'nginx', 'www-authenticate': 'Basic realm="Realm"' }, '{"error":"Unauthorized"}'],
  ])("%i with %j is the app's miss", async (status, headers, body) => {
    expect(await probe(reply(status, body, headers))).toBe('wrong');
  });

  test("a wall's status is no pass, even if it is the expected one", async () => {
    expect(await probe(reply(403, '', { server: 'awselb/2.0' }), { status: 403 })).toBe('unreachable');
  });
});

describe('what a browser reads', () => {
  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
    ['UTF-8', Buffer.from],
  ])('Content-Encoding: %s', async (encoding, pack) => {
    const packed = (text) => reply(200, pack(text), { 'content-encoding': encoding });
    expect(await probe(packed('all is well'), { contains: 'is well' })).toBe('expected');
    expect(await probe(packed('{"status":"DOWN"}'))).toBe('wrong');
  });

  test('large headers', async () => {
    expect(await probe(reply(200, 'prêt', { link: 'a'.repeat(100_000) }), { contains: 'prêt' })).toBe('expected');
  });

  test.each([
    ['service', 'expected'],
    ['closed', 'wrong'],
    ['prêt', 'unreadable'],
  ])('looking for "%s" in a page that is not UTF-8 is %s', async (contains, expected) => {
    const headers = { 'content-type': 'text/plain; charset=iso-8859-1' };
    expect(await probe(reply(200, Buffer.from('service prêt', 'latin1'), headers), { contains })).toBe(expected);
  });

  test.each([
    ['too_large', reply(200, gzipSync(`${' '.repeat(5 << 20)}ok`), { 'content-encoding': 'gzip' })],
    ['too_large', reply(200, 'ok', { link: 'a'.repeat(300_000) })],
    ['unreadable', reply(200, 'ok', { 'content-encoding': 'zstd' })],
    ['unreadable', (request) => request.socket.end('HTTP/1.1 200 OK\r\nBad Name: 1\r\n\r\nok')],
    ['unreadable', reply(200, deflateRawSync('ok'), { 'content-encoding': 'deflate' })],
    ['unreadable', reply(200, Buffer.from('\ufeffok', 'utf16le'))],
    ['wrong', reply(500, 'ok', { 'content-encoding': 'zstd' })],
  ])('what this client cannot read is %s (%#)', async (expected, answer) => {
    expect(await probe(answer, { contains: 'ok' })).toBe(expected);
  });
});

describe('versions', () => {
  test.each([
    ['shop@2.0.0', '2.0.0+3f9c1ab', true],
    ['shop@2.0.0', 'shop@2.0.0+41', true],
    ['shop@2.0.0+41', 'v2.0.0', true],
    ['shop@3f9c1ab07d5e', '1.0.0+3f9c1ab', true],
    ['shop@2.0.0+42', '2.0.0+41', false],
    ['shop@2.0.0', '2.0.0-rc.1+41', false],
    ['shop@2.0.0', 'cart@2.0.0+41', false],
    ['shop@41', '1.0.0+41', false],
  ])('%s is named by %s: %s', (release, reported, expected) => {
    expect(answersAs(release, reported)).toBe(expected);
  });

  test('a JSON number keeps its digits', async () => {
    const answer = reply(200, '{"note":"v \\" 3","version":1.10}');
    expect(await probe(answer, { release: { json: '$.version', equals: '1.10' } })).toBe('expected');
    expect(await probe(answer, { release: { json: '$.version', equals: '1.1' } })).toBe('other_release');
  });
});

test.concurrent.each([
  ['failed', '/down', {}],
  ['verified', '/down', { contains: 'no stock' }],
  ['unproven', '/moved', {}],
  ['verified', '/moved', { contains: 'Back' }],
  ['unproven', '/wall', {}],
  ['verified', '/wall', { status: 403 }],
])('an http check ends %s on %s with %j', async (outcome, path, settings) => {
  const world = await Production.open();
  world.app.answer = routes({
    '/healthz': reply(200),
    '/down': reply(200, '{"ok":false,"error":"no stock"}'),
    '/moved': to('/later'),
    '/later': reply(200, 'Back soon'),
    '/wall': reply(403, '', { server: 'awselb/2.0' }),
  });
  world.config.probes = [{ url: `${world.url}/healthz` }];
  Object.assign(world.config, {
    timeout: outcome === 'verified' ? '30s' : '8s',
    checks: [{ id: 'page', http: { url: world.url + path, ...settings } }],
  });
  expect((await world.verify()).outcome).toBe(outcome);
});

test('`contains` takes a non-breaking space for a space, on either side', () => {
  const miss = (contains, text) => mismatch({ contains }, { status: 200, text });
  expect([miss('all\u00a0ok', 'all ok'), miss('all ok', 'all\u00a0ok')]).toEqual([null, null]);
  expect(miss('all\u00a0ok', 'allok')).toContain('answered without');
});
