import { describe, expect, test } from 'vitest';
import { BROWSER, combined, FORMATS, logOf, readLog, WRAPPERS } from '../support/logs.js';

const { Envoy, HAProxy, Istio, 'ingress-nginx': ingress, 'nginx JSON': nginx } = FORMATS;
const PROBE = { agent: 'prodproof/1.0' };
const LATENCY = { latency: { under: '500ms', budget: '5%' } };
const HUGE = 'x'.repeat(2 << 20);
const json = (more) => JSON.stringify({ time: Date.now(), status: 200, path: '/a', ...more });

test('the format is named, and other output of the app is no request', async () => {
  const others = [
    'HTTP Request: GET https://pay.example.com/ "HTTP/1.1 503 Service Unavailable"',
    '{"level":"warn","msg":"the mail server is busy","status":503}',
    '  statusCode: 503,',
    json({ msg: 'called the stock service' }),
  ];
  const seen = await readLog([FORMATS['pino-http'](), ...others].map((text) => WRAPPERS.Docker(text)));
  expect([seen.format, seen.counts]).toEqual(["pino-http in Docker's log", { 200: 1 }]);
});

test.each([-8, 5.5])("HAProxy's new lines count when its clock is %d hours off", async (hours) => {
  const read = await logOf([]);
  await read();
  const line = HAProxy({ at: Date.now() + hours * 3_600_000 }).replace(/^.*?: /, '');
  expect((await read([line])).counts).toEqual({ 200: 1 });
});

test("Traefik's dash is no user agent, so the probes are still in its lines", async () => {
  expect(await readLog([FORMATS.Traefik({ agent: '-' })])).toMatchObject({
    filtered: false,
    notes: [expect.stringContaining('no user agents')],
  });
});

describe('a half-read format', () => {
  test.each([
    ['JSON', () => json({ client: { software: BROWSER } }), 'client.software'],
    ['text', () => combined().replace('"-"', '12 "-"'), 'extra3'],
    ['text with one more quoted value', () => combined().replace('"-"', '"-" "10.0.0.1"'), 'extra1'],
  ])('%s with its user agent elsewhere is a gap until that is named', async (_, line, agent) => {
    const seen = await readLog([line()]);
    expect([seen.reason, seen.next]).toEqual(['unreadable', expect.stringContaining(`fields.agent to ${agent},`)]);
    expect(await readLog([line()], { fields: { agent } })).toMatchObject({ filtered: true, counts: { 200: 1 } });
  });

  test('a duration of unknown unit is a gap only where durations are needed', async () => {
    const lines = [json({ duration: 12 })];
    const noted = await readLog(lines);
    expect([noted.kind, noted.notes]).toEqual([
      'requests',
      expect.arrayContaining([expect.stringContaining('durationUnit')]),
    ]);
    const seen = await readLog(lines, {}, LATENCY);
    expect([seen.next, seen.counts]).toEqual([expect.stringContaining('durationUnit'), { 200: 1 }]);
    expect((await readLog(lines, { durationUnit: 'ms' }, LATENCY)).rows).toMatchObject([
      { count: 1, durations: [[11, 13, 1]] },
    ]);
  });

  test('gRPC calls without their status are noted, and are no good requests', async () => {
    const call = Envoy({ path: '/shop.v1.Cart/Add' });
    const seen = await readLog([call, `${call} OK`, `${call} Internal`, Envoy({ agent: 'grpc-go/1.70' })]);
    expect(seen.notes).toEqual([expect.stringContaining('grpc_status')]);
    expect(seen.counts).toEqual({ 0: 2, 200: 1, 'gRPC 13': 1 });
    expect((await readLog([call], { fields: { grpcStatus: false } })).counts).toEqual({ 200: 1 });
  });
});

describe.each([
  ['JSON', (at) => nginx({ at, status: 500 }).replace(/}$/, ',}')],
  ['combined', (at) => combined({ at, status: 500, path: '/a"b' })],
  ['HAProxy', (at) => HAProxy({ at, status: 500 }).split(' - - ')[0]],
  ['two lines in one', (at) => combined({ at }) + combined({ at, status: 500 })],
  ['the end of a line', () => combined({ status: 500 }).slice(45)],
  ['a line whose status comes after 3 MB', (at) => combined({ at, status: 500, path: `/${'x'.repeat(3 << 20)}` })],
  ['the middle of a long line', (at) => combined({ at, status: 500, path: `/${HUGE}`, agent: HUGE })],
  ['an oversized line', (at) => nginx({ at, status: 500, path: `/${'x'.repeat(2 << 20)}` })],
])('a malformed 5xx in %s', (_, broken) => {
  const around = (at) => [combined({ at }), broken(at), combined({ at }), combined()];

  test('is a gap, also from before the run', async () => {
    expect((await readLog(around(Date.now() - 5000))).detail).toContain('seems to be a 5xx');
  });

  test('is none from before the window', async () => {
    expect(await readLog(around(Date.now() - 40_000))).toMatchObject({ kind: 'requests', counts: { 200: 1 } });
  });

  test('is none once the window has moved past it', async () => {
    const read = await logOf(around(Date.now() - 10_000));
    await read();
    expect((await read([], { windowStart: Date.now() - 5000 })).kind).toBe('requests');
  });
});

test('a 200 on an oversized line is only noted', async () => {
  expect((await readLog([combined({ path: `/${HUGE}` }), combined()])).kind).toBe('requests');
});

test("a 500 at the end of a long line in Docker's pieces is a gap or a failure", async () => {
  const pieces = combined({ status: 500, path: `/${HUGE}` }).match(/.{1,16384}/g);
  const seen = await readLog([combined(), ...pieces.map((text, n) => WRAPPERS.Docker(text, n < pieces.length - 1))]);
  expect(seen.counts[500] === 1 || seen.detail.includes('seems to be a 5xx')).toBe(true);
});

test('a line that cannot be parsed is kept only as its shape', async () => {
  const seen = await readLog([combined(), '!! "GET /pay/ann@example.org HTTP/1.1" 500 card=4000123412341234']);
  expect(seen.detail).toContain('"GET /x/x@x.x HTTP/1.1" 500 x=0000');
  expect(JSON.stringify(seen)).not.toMatch(/ann@|4000123/);
});

describe('a shared log', () => {
  const blog = { backend: 'blog', host: 'blog.example.com' };

  test.each([
    ['ingress-nginx', { upstream: 'shop' }],
    ['Traefik', { backend: 'sh*' }],
    ['Envoy', { host: 'shop.example.com' }],
    ['Istio', { upstream: 'shop' }],
    ['HAProxy', { backend: 'shop' }],
    ['HAProxy', { host: 'shop.example.com' }],
    ['kamal-proxy', { service: 'shop' }],
  ])('%s is narrowed by %o', async (format, match) => {
    const lines = [{}, blog, { ...blog, status: 500 }].map(FORMATS[format]);
    expect((await readLog(lines, { match })).counts).toEqual({ 200: 1 });
  });

  test('a 503 with no upstream counts although it lacks the matched field', async () => {
    const down = { status: 503, address: '-', flags: 'UH' };
    const lines = [{}, down, { ...down, ...blog }].map(Envoy);
    expect((await readLog(lines, { match: { upstream: '10.1.0.*' } })).counts).toEqual({ 200: 1, 503: 1 });
  });

  test('a match that fits nothing is a gap that shows what is there', async () => {
    const seen = await readLog([ingress()], { match: { backend: 'shpo' } });
    expect([seen.reason, seen.detail]).toEqual(['no_match', expect.stringContaining('backend shop')]);
  });

  test.each(['ingress-nginx', 'Envoy', 'HAProxy', 'kamal-proxy'])(
    '%s without match goes by the probes',
    async (format) => {
      const write = FORMATS[format];
      const read = await logOf([write(), write(blog)]);
      const unsure = await read();
      expect([unsure.next, unsure.counts]).toEqual([expect.stringContaining('accessLog.match'), {}]);
      const sure = await read([write(PROBE)]);
      expect([sure.notes, sure.counts]).toEqual([[expect.stringContaining('not blog')], { 200: 1 }]);
      const failing = await read([write({ ...blog, status: 500 })]);
      expect([failing.reason, failing.counts]).toEqual(['partial', {}]);
    },
  );

  test("an Istio sidecar's outgoing calls are no requests to it", async () => {
    const lines = [{ backend: 'outbound|443||pay.example.com', status: 503 }, { backend: 'inbound|8080||' }].map(Istio);
    const seen = await readLog(lines);
    expect([seen.kind, seen.counts]).toEqual(['requests', { 200: 1 }]);
  });
});

describe.each([
  ['ingress-nginx', ingress],
  ['nginx JSON', (request) => nginx({ ...request, more: { upstream_status: request.address ? '' : '200' } })],
])('a 503 that %s gave by itself', (_, write) => {
  async function readAfter(ms, request = {}) {
    const at = Date.now() - 10_000;
    const read = await logOf([write({ at }), write({ at: at + ms, status: 503, address: '-', ...request })]);
    return read([], { live: at - 1000 });
  }

  test('may be a rate limit while the app answers, which is a gap and no failure', async () => {
    const seen = await readAfter(0);
    expect([seen.next, seen.counts]).toEqual([expect.stringContaining('limit_req_status'), { 0: 1, 200: 1 }]);
  });

  test('is no gap for a monitor or an ignored path', async () => {
    for (const request of [PROBE, { path: '/healthz' }]) expect((await readAfter(0, request)).kind).toBe('requests');
  });

  test('is a failure once the app has stopped answering', async () => {
    expect(await readAfter(2000)).toMatchObject({ kind: 'requests', counts: { 200: 1, 503: 1 } });
  });
});

describe('failWhen', () => {
  const read = (failWhen, ...fields) => readLog(fields.map(json), {}, { traffic: { failWhen } });

  test('finds a listed value in a field, in any case', async () => {
    const seen = await read({ 'rpc.result': ['error'] }, { rpc: { result: 'ok' } }, { rpc: { result: 'ERROR' } });
    expect([seen.kind, seen.counts]).toEqual(['requests', { 200: 1, 'rpc.result=error': 1 }]);
  });

  test('a wildcard fits any error but an empty one, and keeps its text out of the record', async () => {
    const errors = ['no card for ann', { code: 7 }, [{ code: 7 }], true, '', '-', null, false, [], {}, undefined];
    const seen = await read({ error: ['*'] }, ...errors.map((error) => ({ error })));
    expect(seen.counts).toEqual({ 200: 7, 'error=*': 4 });
  });

  test('a field that no line has is a gap, unless only failures have it', async () => {
    const seen = await read({ reslut: ['error'] }, { result: 'error' });
    expect([seen.reason, seen.detail]).toEqual(['no_match', expect.stringContaining('reslut')]);
    expect((await read({ 'err.type': ['*'] }, {})).kind).toBe('requests');
    expect((await read({ result: ['error'] }, { result: null })).kind).toBe('requests');
  });
});
