import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { delimiter, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { z } from 'zod';
import { Secrets } from '../../src/kit/secrets.js';
import { Shared } from '../../src/kit/shared.js';
import { KubernetesApi } from '../../src/vendors/kubernetes/api.js';
import { loadKubeconfig } from '../../src/vendors/kubernetes/kubeconfig.js';
import { cleanUp, json, listen, scratch } from '../support/servers.js';
import { CERT_FILE, TLS } from '../support/tls.js';

const base64 = (data) => Buffer.from(data).toString('base64');

function saved(content, dir = scratch()) {
  writeFileSync(join(dir, 'config'), typeof content === 'string' ? content : stringify(content));
  return join(dir, 'config');
}

const kubeconfig = (cluster, user) => ({
  'current-context': 'c',
  contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
  clusters: [{ name: 'c', cluster }],
  users: [{ name: 'u', user }],
});

/** A function that asks an API server of our own, and gives what that saw of the request. */
async function asking(user, cluster = {}, { dir, secure = true } = {}) {
  const echo = ({ headersDistinct, socket }, response) =>
    json(response, { ...headersDistinct, hasCertificate: socket.authorized, servername: socket.servername });
  const { url } = await listen(echo, {
    tls: secure && { ...TLS, ca: TLS.cert, requestCert: true, rejectUnauthorized: false },
  });
  const env = {
    KUBECONFIG: saved(kubeconfig({ server: url, 'certificate-authority': CERT_FILE, ...cluster }, user), dir),
  };
  const shared = new Shared();
  cleanUp(() => shared.close());
  const setup = { shared, env, secrets: new Secrets(), requestTimeoutMs: 20_000 };
  const api = new KubernetesApi(await loadKubeconfig(env, undefined), setup);
  return () => api.get('shop', 'pods', 'web', z.looseObject({}));
}
const ask = async (...args) => (await asking(...args))();

describe.concurrent('a user', () => {
  test.each([
    [{ token: 'abcd', tokenFile: '', exec: null }, 'Bearer abcd'],
    [{ token: 'abcd', exec: { command: 'no-such-plugin' } }, 'Bearer abcd'],
    [{ username: 'jane', password: 'pass' }, `Basic ${base64('jane:pass')}`],
    [{ 'auth-provider': { name: 'oidc', config: { 'id-token': 'a.b.c' } } }, 'Bearer a.b.c'],
    [{ 'auth-provider': { name: 'gcp', config: { 'access-token': 'ya29' } } }, 'Bearer ya29'],
  ])('%j sends %s', async (user, header) => expect((await ask(user)).authorization).toEqual([header]));

  test.each([
    [{ 'auth-provider': { name: 'azure' } }, 'the auth-provider "azure" holds no token'],
    [{ tokenFile: 'none' }, 'there is no such file'],
    [{ 'client-certificate-data': base64('x'), 'client-key-data': base64('y') }, 'no valid pair'],
    [{ exec: { command: 'no-such-plugin' } }, 'is not installed'],
  ])('%j is denied: %s', (user, detail) =>
    expect(ask(user)).rejects.toMatchObject({ report: { reason: 'denied', detail: expect.stringContaining(detail) } }),
  );

  test('follows a tokenFile, and keeps the last token while the file is away', async () => {
    const dir = scratch();
    const request = await asking({ tokenFile: 'token' }, {}, { dir });
    for (const token of ['first', 'second']) {
      writeFileSync(join(dir, 'token'), `${token}\n`);
      expect((await request()).authorization).toEqual([`Bearer ${token}`]);
    }
    rmSync(join(dir, 'token'));
    expect((await request()).authorization).toEqual(['Bearer second']);
  });

  test('acts as another, with one header for each value', async () => {
    const user = {
      as: 'jane',
      'as-uid': '7',
      'as-groups': ['a', 'b'],
      'as-user-extra': { 'acme.com/team': ['x', 'y'] },
    };
    expect(await ask(user)).toMatchObject({
      'impersonate-user': ['jane'],
      'impersonate-uid': ['7'],
      'impersonate-group': ['a', 'b'],
      'impersonate-extra-acme.com%2fteam': ['x', 'y'],
    });
  });

  test("runs a plugin from the kubeconfig's folder, and tells it the cluster", async () => {
    const dir = scratch();
    mkdirSync(join(dir, 'bin'));
    const script = `const { cluster } = JSON.parse(process.env.KUBERNETES_EXEC_INFO).spec;
      console.log(JSON.stringify({ status: { token: cluster.config.audience } }));`;
    writeFileSync(join(dir, 'bin/login'), `#!${process.execPath}\n${script}`, { mode: 0o755 });
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } }];
    const seen = await ask(
      { exec: { command: './bin/login', args: null, provideClusterInfo: true } },
      { extensions },
      { dir },
    );
    expect(seen.authorization).toEqual(['Bearer shop']);
  });

  test('sends no token over plain HTTP', async () => {
    expect(await ask({ token: 'abcd' }, {}, { secure: false })).not.toHaveProperty('authorization');
  });
});

describe.concurrent('a cluster', () => {
  test('is trusted only by its authority and name, or with insecure-skip-tls-verify', async () => {
    const unknown = { 'certificate-authority': null };
    await expect(ask({}, unknown)).rejects.toThrow('self-signed');
    await expect(ask({}, { 'tls-server-name': 'other.test' })).rejects.toThrow('other.test');
    const insecure = { ...unknown, 'insecure-skip-tls-verify': true, 'tls-server-name': 'other.test' };
    expect((await ask({}, insecure)).servername).toBe('other.test');
  });

  test('is reached through proxy-url, with its authority and a client certificate', async () => {
    const proxy = await listen(() => {});
    const tunnels = [];
    proxy.server.on('connect', ({ url }, client) => {
      tunnels.push(url);
      const upstream = connect(Number(url.split(':')[1]), '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
      client
        .on('error', () => {})
        .pipe(upstream)
        .on('error', () => {})
        .pipe(client);
    });
    const seen = await ask(
      { 'client-certificate-data': base64(TLS.cert), 'client-key-data': base64(TLS.key) },
      { 'proxy-url': proxy.url, 'certificate-authority': null, 'certificate-authority-data': base64(TLS.cert) },
    );
    expect([seen.hasCertificate, tunnels]).toEqual([true, seen.host]);
  });
});

test('of several files the first wins, each with its own paths, and unused entries may be broken', async () => {
  const dir = scratch();
  const first = saved({
    clusters: [{ name: 'c', cluster: { server: 'first.test' } }, { name: 'broken' }],
    users: null,
  });
  const second = saved(kubeconfig({ server: 'https://second.test' }, { tokenFile: 'token' }), dir);
  const KUBECONFIG = [join(dir, 'missing'), saved(''), first, second].join(delimiter);
  expect(await loadKubeconfig({ KUBECONFIG }, undefined)).toMatchObject({
    cluster: { server: 'https://first.test' },
    user: { tokenFile: join(dir, 'token') },
    namespace: 'default',
  });
});

test.each([
  ['users: [{ token: "hunter2', /: line 1 is not valid YAML$/],
  ['just text', /it is wrong/],
  [{ contexts: [{ name: 'a' }] }, /no current context. It has: a/],
  [kubeconfig({}, {}), /the cluster "c" of .*server is wrong/],
  [kubeconfig({ server: 'a.test', 'proxy-url': 'ftp://a.test' }, {}), /proxy-url must start with/],
  [kubeconfig({ server: 'a.test' }, { 'as-groups': ['a'] }), /needs "as"/],
])('the kubeconfig %j is refused: %s', (content, message) =>
  expect(loadKubeconfig({ KUBECONFIG: saved(content) }, undefined)).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringMatching(message),
  }),
);
