// A probe that gets an HTML page also gets that page's own scripts and stylesheets.
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { filesIn } from '../../src/probes/page-files.js';
import { criterion, expectOutcome, OLD, Production, RELEASE } from '../support/production.js';
import { listen } from '../support/servers.js';

const PAGE = new URL('https://shop.test/app/cart?step=1');
const HTML = { 'content-type': 'text/html; charset=utf-8' };
const SCRIPT = '<script src="/app.js?v=secret"></script>';
const reply =
  (status, body = '', headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(body);
const served = reply(200, 'run()', { 'content-type': 'text/javascript' });
const pathsIn = async (html) => (await filesIn(html, PAGE)).map(({ url }) => url.pathname + url.search);

/** `site.files` answers by path, and `site.asked` has the requests for anything but the page. */
async function siteWith(html, files = {}, settings = {}) {
  const world = await Production.open();
  const site = { world, files, asked: [], release: RELEASE };
  world.app.answer = (request, response) => {
    const path = request.url.split('?')[0];
    const headers = { ...HTML, 'x-release': site.release, 'set-cookie': 'instance=7' };
    if (path === '/') return reply(200, html, headers)(response);
    site.asked.push(request);
    return (site.files[path] ?? reply(404))(response);
  };
  world.config.probes = [{ url: `${world.url}/`, release: { header: 'x-release' }, ...settings }];
  world.config.stableFor = '12s';
  return Object.assign(site, { probe: await world.source('probe:0') });
}

describe('the files of a page', () => {
  test.each([
    ['<link rel=stylesheet href=a.css><SCRIPT SRC=" /b.js?x=1&amp;y=2#z "></SCRIPT>', ['/b.js?x=1&y=2', '/app/a.css']],
    ['<script type=module src=//shop.test/a.js></script><link rel="modulepreload" href="/b.js">', ['/a.js', '/b.js']],
    ['<script src=a.js></script><base href=/v2/><base href=/v3/><script src=b.js></script>', ['/app/a.js', '/v2/b.js']],
    ['<script src=/a.js></script><script type=" Text/JavaScript " src=/a.js#again></script>', ['/a.js']],
    ['<script type=module nomodule src=/a.js></script>', ['/a.js']],
    [`<script src=/a.js></script>${'<div>'.repeat(200_000)}`, ['/a.js']],
  ])('are found (%#)', async (html, paths) => {
    expect(await pathsIn(html)).toEqual(paths);
  });

  test.each([
    '<script nomodule src=/a.js></script>',
    '<script type=text/template src=/a.js></script>',
    '<noscript><link rel=stylesheet href=/a.css></noscript>',
    '<template><script src=/a.js></script></template>',
    '<!-- <script src=/a.js></script> -->',
    '<textarea><script src=/a.js></script></textarea>',
    `<script>document.write('<link rel=stylesheet href=/a.css>')</script>`,
    '<svg><script src=/a.js></script></svg>',
    '<script src="data:text/javascript,run()"></script><script src="blob:https://shop.test/1"></script>',
    '<script src=""></script><script src="https://["></script>',
    '<script src=https://cdn.test/a.js></script><script src=https://shop.test:8443/a.js></script>',
    '<base href=https://cdn.test/><script src=/a.js></script>',
    '<link rel="alternate stylesheet" href=/a.css><link rel=stylesheet disabled href=/b.css>',
    '<link rel=icon href=/a.ico><link rel=prefetch href=/a.js><img src=/a.png>',
  ])('are not %s', async (html) => {
    expect(await pathsIn(html)).toEqual([]);
  });

  test('are on its own origin, whatever the markup', async () => {
    const tags = [
      '<script src=',
      '<base href=',
      '<link rel=stylesheet href=',
      '>',
      '</script>',
      '<table>',
      '<b>',
      '</p>',
    ];
    const parts = fc.constantFrom(...tags, '"', '/', '\\', '@', ':', 'a.js', 'cdn.test', 'https://', '&#47;', '\t');
    const isOwn = async (pieces) =>
      (await filesIn(pieces.join(''), PAGE)).every(({ url }) => url.href.startsWith('https://shop.test/'));
    await fc.assert(fc.asyncProperty(fc.array(parts, { maxLength: 30, size: 'max' }), isOwn), {
      seed: 1,
      numRuns: 500,
    });
  });
});

describe('a script', () => {
  const fallback = '<!-- built -->\n<!DOCTYPE html><div id=app></div>';
  const login = { '/login': reply(200, '<input type="password">', HTML) };
  const part = gzipSync(Array.from({ length: 9999 }, (_, n) => `run(${n});`).join('')).subarray(0, 999);

  test.each([
    ['that is served', served, 'expected', 'answered 200'],
    ['that is empty', reply(416), 'expected', 'answered 200'],
    ['of which a compressed part comes', reply(206, part, { 'content-encoding': 'gzip' }), 'expected', 'answered 200'],
    ['that is over the limit', reply(200, ' '.repeat(3 << 20)), 'expected', 'answered 200'],
    ['that is only labelled as HTML', reply(200, 'run()', HTML), 'expected', 'answered 200'],
    ['that has moved', reply(302, '', { location: '/auth.js' }), 'expected', 'answered 200'],
    ['that is missing', reply(404), 'wrong', 'answered 200, but its script /app.js answered 404'],
    ['that is broken off', (response) => response.destroy(), 'wrong', 'its script /app.js gave no answer'],
    ['that gets the fallback', reply(200, fallback, HTML), 'wrong', '/app.js is answered with an HTML page'],
    ['that gets the fallback with no type', reply(200, fallback), 'wrong', '/app.js is answered with an HTML page'],
    ['that no browser runs', reply(200, 'run()', { ...HTML, 'x-content-type-options': 'nosniff' }), 'wrong', 'HTML'],
    ['behind a login', reply(302, '', { location: '/login' }), 'redirected', '/app.js is redirected to a login page'],
    ['behind a rate limit', reply(429), 'unreachable', 'its script /app.js: turned away by a rate limit'],
    ['behind a wall', reply(403, '', { 'cf-mitigated': 'challenge' }), 'unreachable', 'turned away by Cloudflare'],
    ['that the other release lacks', reply(404, '', { 'x-release': OLD }), 'other_release', `404 as ${OLD}`],
  ])('%s', async (_, answer, expected, detail) => {
    const site = await siteWith(SCRIPT, {
      '/app.js': answer,
      '/auth.js': reply(200, `'<input type="password">'`),
      ...login,
    });
    const seen = await site.probe();
    expect([seen.answer ?? seen.reason, seen.detail]).toEqual([expected, expect.stringContaining(detail)]);
    expect(JSON.stringify(seen)).not.toContain('secret');
  });

  test('is not followed to another origin', async () => {
    const elsewhere = vi.fn((_, response) => served(response));
    const { url } = await listen(elsewhere);
    const site = await siteWith(SCRIPT, { '/app.js': reply(302, '', { location: `${url}/app.js` }) });
    expect(await site.probe()).toMatchObject({ answer: 'expected', notes: [expect.stringContaining('another site')] });
    expect(elsewhere).not.toHaveBeenCalled();
  });

  test("is asked for as the verifier's own request, with the page's cookies", async () => {
    const html = '<script src="/app.js;jsessionid=F00"></script>';
    const site = await siteWith(html, { '/app.js;jsessionid=F00': served }, { headers: { 'X-Bypass': 'let-me-in' } });
    expect((await site.probe()).sent).toEqual(['/', '/app.js'].map((path) => ({ path, status: 200, count: 1 })));
    expect(site.asked[0].headers).toMatchObject({
      'user-agent': expect.stringMatching(/^prodproof\//),
      ...{ cookie: 'instance=7', 'x-bypass': 'let-me-in', range: 'bytes=0-65535' },
    });
  });

  test('is asked for now and then once it was served, and on each probe after a miss', async ({ onTestFinished }) => {
    const site = await siteWith(SCRIPT, { '/app.js': served });
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => vi.useRealTimers());
    const probes = async (count, view = { live: 1 }) => {
      const answers = new Set();
      for (let done = 0; done < count; done += 1) answers.add((await site.probe(view)).answer);
      return [...answers, site.asked.splice(0).length];
    };
    expect(await probes(3, { live: null })).toEqual(['expected', 1]);
    expect(await probes(3)).toEqual(['expected', 1]);
    site.files = {};
    vi.setSystemTime(Date.now() + 2000);
    expect(await probes(3)).toEqual(['wrong', 3]);
    site.files = { '/app.js': served };
    expect(await probes(8)).toEqual(['expected', 5]);
  });

  test('that the release before lacks too is shown by doctor, and can be left unchecked', async () => {
    const site = Object.assign(await siteWith(SCRIPT), { release: OLD });
    expect(await site.probe()).toMatchObject({
      answer: 'other_release',
      alsoWrong: expect.stringContaining('/app.js'),
    });
    const unchecked = await siteWith(SCRIPT, {}, { assets: false });
    expect([(await unchecked.probe()).answer, unchecked.asked]).toEqual(['expected', []]);
  });
});

test('a stylesheet that is labelled as HTML is a miss, also beside a file that is turned away', async () => {
  const files = { '/app.js': reply(429), '/app.css': reply(200, 'Not found', HTML) };
  const { probe } = await siteWith(`${SCRIPT}<link rel=stylesheet href=/app.css>`, files);
  expect((await probe()).detail).toBe('answered 200, but its stylesheet /app.css is answered with an HTML page');
});

test('20 files are checked, and the record says that there were more', async () => {
  const paths = Array.from({ length: 25 }, (_, n) => `/${n}.js`);
  const html = paths.map((path) => `<script src=${path}></script>`).join('');
  const site = await siteWith(html, Object.fromEntries(paths.map((path) => [path, served])));
  expect(await site.probe()).toMatchObject({ answer: 'expected', notes: [expect.stringContaining('Only 20')] });
  expect(site.asked).toHaveLength(20);
});

test('a script that goes missing after live fails the release', async () => {
  const site = await siteWith(SCRIPT, { '/app.js': served });
  const onLive = () => Object.assign(site, { files: {} });
  expectOutcome(await site.world.verify({ onLive }), 'failed', 'its script /app.js answered 404');
});

test("the requests for files never count as users'", async () => {
  const { world, asked } = await siteWith(`${SCRIPT}<link rel=stylesheet href=/app.css>`, {
    '/app.js': served,
    '/app.css': served,
  });
  const { answer } = world.app;
  world.app.answer = (request, response) => {
    world.serve(request.url.split('?')[0]);
    answer(request, response);
  };
  world.users.perTick = 0;
  Object.assign(world.config, { stableFor: '200ms', timeout: '4s' });
  world.config.traffic.minRequests = 1;
  const document = await world.verify();
  expectOutcome(document, 'unproven', 'traffic:');
  expect(criterion(document, 'traffic').evidence.requests).toBe(0);
  expect(asked.length).toBeGreaterThan(2);
});
