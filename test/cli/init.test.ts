import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { cli, scratch } from '../support/servers.js';

const ENV = {
  SENTRY_ORG: 'acme',
  SENTRY_PROJECT: 'shop',
  SENTRY_AUTH_TOKEN: 'secret-token',
  SENTRY_DSN: 'http://secretkey@127.0.0.1:1/1',
};

async function init(args, files = {}, env = {}) {
  const cwd = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  const result = await cli(['init', ...args], { cwd, env: { ...ENV, ...env } });
  const file = join(cwd, 'prodproof.yaml');
  return { ...result, file, config: async () => (await loadConfig(file, { env: {}, fallbackRelease: '1' })).config };
}

describe.concurrent('init', () => {
  test('from flags and the environment, with no secret in the file', async () => {
    const { config, file } = await init(
      ['--url', 'https://shop.example.com/a#b', '--service', 'a: b', '--prometheus', 'http://127.0.0.1:9090'],
      {},
      { SENTRY_ENVIRONMENT: 'staging' },
    );
    expect(await config()).toMatchObject({
      service: 'a: b',
      env: 'staging',
      tracker: { sentry: { org: 'acme', environment: 'staging' } },
      traffic: { prometheus: {} },
    });
    expect(readFileSync(file, 'utf8')).not.toContain('secret');
  });

  test('takes the app from a Compose file, not its database', async () => {
    const compose =
      'name: store\r\nservices:\r\n  db: { image: "postgres:17", ports: ["5432:5432"] }\r\n  web:\r\n    build: .\r\n    ports: ["8080:3000"]\r\n    healthcheck: { test: [CMD, curl, -f, "http://localhost:3000/healthz"] }\r\n';
    expect(await (await init([], { 'compose.yaml': compose })).config()).toMatchObject({
      probes: [{ url: 'http://localhost:8080/healthz' }],
      containers: [{ docker: { compose: 'store', service: 'web' } }],
    });
  });

  test('takes the workload and the URL from manifests, past a template that is no YAML', async () => {
    const manifest =
      'kind: StatefulSet\nmetadata: { name: web, namespace: shop }\nspec: { template: { spec: { containers: [{ image: shop, readinessProbe: { httpGet: { path: /ready } } }] } } }\n---\nkind: Ingress\nspec: { rules: [{ host: shop.example.com }] }\n';
    const { config } = await init([], { 'k8s/app.yml': manifest, 'k8s/chart.yaml': '{{- if x }}: [' });
    expect(await config()).toMatchObject({
      probes: [{ url: 'https://shop.example.com/ready' }],
      containers: [{ kubernetes: { namespace: 'shop', statefulSet: 'web' } }],
    });
  });

  test('with no URL to be found, says so', async () => {
    expect((await init([])).stdout).toContain('Put the URL to probe into prodproof.yaml');
  });

  test('never overwrites', async () => {
    const { code, file } = await init([], { 'prodproof.yaml': 'mine' });
    expect([code, readFileSync(file, 'utf8')]).toEqual([2, 'mine']);
  });

  test.each(['shop.example.com', 'https://user:password@shop.example.com'])(
    'writes nothing for the URL %s',
    async (url) => {
      const { code, file } = await init(['--url', url]);
      expect([code, existsSync(file)]).toEqual([2, false]);
    },
  );
});
