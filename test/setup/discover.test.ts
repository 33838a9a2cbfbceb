import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { discover, theApp } from '../../src/setup/init/discover.js';
import { interpolate } from '../../src/vendors/docker/compose.js';
import { scratch } from '../support/servers.js';

async function look(files, { env = {}, names = [], url } = {}) {
  const folder = join(scratch(), '_My Folder');
  mkdirSync(folder);
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(folder, name), typeof content === 'string' ? content : stringify(content));
  const likely = await discover(folder, env, { names, url });
  return { app: theApp(likely, { names }), choices: likely.map(({ name }) => name) };
}
const compose = (services, more) => ({ 'compose.yaml': { services, ...more } });
const BUILT = { build: '.', ports: ['8000:80'] };

describe('the app among Compose services', () => {
  const catcher = { image: 'example/letterbox', ports: ['1080:1080'] };
  const proxy = { build: 'nginx', ports: ['80:80'] };
  const store = { image: 'registry.example.com/acme/store:2' };

  test.each([
    ['a helper that is on no list', { letters: catcher, store: { build: '.' } }],
    ['a known helper', { inbox: { ...catcher, image: 'mailhog/mailhog' }, store }],
    ['a proxy that the project builds', { nginx: proxy, store: { build: '.' } }],
    ['a worker', { 'queue-worker': BUILT, store: BUILT }],
    ['a service without a port', { consumer: { build: '.' }, store: { build: '.', expose: [80] } }],
    ['a one-shot job', { prepare: { build: '.', restart: 'no' }, store: { build: '.' } }],
    ['a profile that is off', { tools: { ...BUILT, profiles: ['dev'] }, store }],
    [
      'a job that it waits for',
      { assets: BUILT, store: { ...store, depends_on: { assets: { condition: 'service_completed_successfully' } } } },
    ],
  ])('is told from %s', async (_, services) => {
    expect((await look(compose(services))).app?.name).toBe('store');
  });

  test.each([
    [{ letters: catcher, store }, ['letters', 'store']],
    [{ site: BUILT, web: { ...store, ports: ['1:1'] } }, ['site', 'web']],
    [{ db: { image: 'postgres:17', ports: ['5432:5432'] } }, ['db']],
  ])('is a question in %j', async (services, choices) => {
    expect(await look(compose(services))).toEqual({ app: undefined, choices });
  });

  test('is the one that the user names or probes', async () => {
    const files = compose({ a: BUILT, b: { build: '.', ports: ['9000:80'] }, nginx: proxy });
    expect((await look(files, { names: ['nginx'] })).app.name).toBe('nginx');
    expect((await look(files, { url: 'http://127.0.0.1:9000/up' })).app.name).toBe('b');
  });
});

describe('a Compose project', () => {
  test.each([
    ['myfolder', undefined, '', {}],
    ['written', 'written', '', {}],
    ['store', 'written', '\ufeff# ours\r\nexport COMPOSE_PROJECT_NAME="store"\r\n', {}],
    ['shell', 'written', 'COMPOSE_PROJECT_NAME=store', { COMPOSE_PROJECT_NAME: 'shell' }],
    ['store-eu', '${APP}-${ZONE:-eu}', 'APP=store # the app', {}],
    ['store-live', undefined, 'STAGE=live\nCOMPOSE_PROJECT_NAME=store-${STAGE}', {}],
  ])('is called %s', async (expected, name, dotenv, env) => {
    const { app } = await look({ ...compose({ web: BUILT }, { name }), '.env': dotenv }, { env });
    expect(app.section).toEqual({ compose: expected, service: 'web' });
  });

  const check = (url) => ({ healthcheck: { test: ['CMD', 'curl', url] } });
  const router = { 'traefik.http.routers.a.rule': 'Host(`${DOMAIN}`) && PathPrefix(`/`)' };

  test.each([
    ['http://localhost:8123/', { ports: ['${PORT:-80}:3000'] }],
    ['http://127.0.0.2:81/', { ports: [{ host_ip: '127.0.0.2', published: 81, target: 80 }] }],
    ['http://[::1]:81/', { ports: ['[::1]:81:80'] }],
    ['http://localhost:81/', { ports: ['9229:9229', '53:53/udp', '81:80'] }],
    ['http://localhost:82/up', { ports: ['81:80', '82:3000'], ...check('localhost:3000/up?key=${KEY}') }],
    ['http://localhost:81/', { ports: ['81:80'], ...check('http://localhost/up/${KEY}') }],
    ['https://store.example.com/', { labels: router }],
    ['http://store.example.com/', { labels: { ...router, 'traefik.http.routers.a.entrypoints': 'web' } }],
    ['https://a.example.com/', { environment: ['VIRTUAL_HOST=a.example.com,b.example.com', 'BARE'] }],
    [undefined, { ports: ['3000'] }],
  ])('is reached at %s', async (url, web) => {
    const dotenv = 'PORT=8123\nDOMAIN=store.example.com\nKEY=secret\n';
    expect((await look({ ...compose({ web }), '.env': dotenv })).app.url).toBe(url);
  });

  test('has its override file, or those of COMPOSE_FILE', async () => {
    const on = (port) => ({ services: { web: { ports: [`${port}:80`] } } });
    const files = { ...compose({ web: { build: '.' } }), 'compose.override.yml': on(81), 'prod.yaml': on(82) };
    expect((await look(files)).app.url).toBe('http://localhost:81/');
    expect((await look({ ...files, '.env': 'COMPOSE_FILE=compose.yaml:prod.yaml' })).app.url).toBe(
      'http://localhost:82/',
    );
  });

  test('any text is itself once its dollars are doubled, and a value is never expanded again', () => {
    const text = fc.string({ unit: fc.constantFrom(...'$${}:-+?Aa ') });
    fc.assert(
      fc.property(text, (one) => {
        expect(interpolate(one.split('$').join('$$'), { A: 'x' })).toBe(one);
        expect(interpolate('${B:-${A}}', { A: one })).toBe(one);
      }),
    );
  });
});

describe('manifests', () => {
  const workload = (name, image, kind = 'Deployment') => ({
    kind,
    metadata: { name },
    spec: { template: { metadata: { labels: { app: name } }, spec: { containers: [{ image }] } } },
  });
  const routed = (host, name) => ({ host, http: { paths: [{ path: '/', backend: { service: { name } } }] } });

  test("give the app's own host, and beat a Compose file that has only a database", async () => {
    const { app } = await look({
      ...compose({ db: { image: 'postgres' } }),
      'a.yaml': workload('inbox', 'axllent/mailpit'),
      'b.yaml': workload('store', 'acme/store'),
      'c.yaml': { kind: 'Service', metadata: { name: 'front' }, spec: { selector: { app: 'store' } } },
      'd.yaml': { kind: 'Ingress', spec: { rules: [routed('mail.test', 'inbox'), routed('store.test', 'front')] } },
      'e.yaml': 'key: *missing',
    });
    expect(app).toMatchObject({ containers: { kubernetes: { deployment: 'store' } }, url: 'https://store.test/' });
  });

  test('give a Rollout, not the Deployment whose template it borrows', async () => {
    const { app } = await look({
      'a.yaml': workload('store', 'acme/store'),
      'b.yaml': { kind: 'Rollout', metadata: { name: 'live' }, spec: { workloadRef: { name: 'store' } } },
    });
    expect(app.section).toEqual({ rollout: 'live' });
  });
});
