// The demo app on the real SDK, behind nginx, scraped by Prometheus, with its Pods in the control plane.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { startCluster } from '../support/cluster.js';
import { useExample } from '../support/examples.js';
import { startNginx } from '../support/nginx.js';
import { criterion, expectOutcome, Production, RELEASE } from '../support/production.js';
import { startPrometheus } from '../support/prometheus.js';
import { cleanUp } from '../support/servers.js';

test('the example for Kubernetes with Prometheus: doctor, a verified run, and an OOM kill', {
  timeout: 180_000,
}, async () => {
  const [world, cluster] = await Promise.all([Production.open(), startCluster()]);
  const space = await cluster.namespace('shop');
  await space.create('deployment', 'shop:2.0.0', { replicas: 2 });
  const [pod] = await space.ready('shop:2.0.0', 2);

  const app = fork('dist/demo/app.js', {
    execArgv: [],
    env: { SENTRY_DSN: world.tracker.dsn, SENTRY_RELEASE: RELEASE, APP_RELEASE: RELEASE },
  });
  cleanUp(() => app.kill());
  const url = `http://127.0.0.1:${(await once(app, 'message'))[0]}`;
  const [nginx, prometheus] = await Promise.all([startNginx(url), startPrometheus({ shop: [url] })]);
  await prometheus.scraped('shop');

  let sent = 0;
  world.sessions = false;
  world.onTick = () => ++sent && nginx.get('/checkout').catch(() => {});
  world.env.KUBECONFIG = space.kubeconfig;
  useExample(world, 'kubernetes-prometheus', {
    'https://shop.example.com': nginx.url,
    'http://prometheus.monitoring:9090': prometheus.url,
  });
  world.config.latency = { under: '1s', budget: '10%' };

  const doctor = await world.cli(['doctor', '--sample', '1s']);
  expect(doctor.code, doctor.stdout).toBe(0);
  const document = JSON.parse((await world.cli(['verify', '--json'])).stdout);
  expectOutcome(document, 'verified');
  expect(criterion(document, 'traffic').evidence.requests).toBeLessThanOrEqual(sent);
  expect(criterion(document, 'containers').evidence.up).toBe(2);
  expect(criterion(document, 'release').evidence.seen_on).toEqual(['session']);

  world.config.stableFor = '20s';
  const onLive = () => space.report(pod, { restarts: 1, ended: { exitCode: 137, reason: 'OOMKilled' } });
  expectOutcome(await world.verify({ onLive }), 'failed', 'containers:oom_killed');
});
