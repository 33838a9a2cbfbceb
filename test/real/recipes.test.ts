// The shipped recipes, checked by the programs that will read them.
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { startCluster } from '../support/cluster.js';
import { recipe } from '../support/controllers.js';
import { useExample } from '../support/examples.js';
import { expectOutcome, Production, RELEASE } from '../support/production.js';
import { daemon, run } from '../support/programs.js';
import { startPrometheus } from '../support/prometheus.js';
import { freePort, scratch, until } from '../support/servers.js';
import { startServer } from '../support/serving.js';

describe('in a cluster', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.namespace('shop');
    await cluster.kubectl(['label', 'namespace', 'shop', 'pod-security.kubernetes.io/enforce=restricted']);
  });

  async function helmHook() {
    const chart = scratch();
    writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: shop\nversion: 1.0.0\nappVersion: 2.0.0\n');
    cpSync('config/helm', join(chart, 'templates'), { recursive: true });
    return parse((await run('helm', ['template', 'shop', chart])).stdout);
  }

  /** The API server does not know Argo's own kind, but it knows the Job inside. */
  function argoJob() {
    const template = parse(
      readFileSync('config/argo/analysis-template.yaml', 'utf8').replace('{{args.release}}', RELEASE),
    );
    return {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'argo' },
      ...template.spec.metrics[0].provider.job,
    };
  }

  test.each([
    ['plain', () => parse(readFileSync('config/kubernetes/job.yaml', 'utf8')), 3],
    ['Helm', helmHook, 0],
    ['Argo', argoJob, 0],
  ])('the %s Job is valid, its Pod is restricted, and its arguments work on a quiet night', async (_, make, exit) => {
    const job = await make();
    const { spec } = job.spec.template;
    await cluster.api('POST', '/apis/batch/v1/namespaces/shop/jobs?dryRun=All&fieldValidation=Strict', job);
    await cluster.api('POST', '/api/v1/namespaces/shop/pods?dryRun=All', { metadata: { name: 'pod' }, spec });
    const world = await Production.open();
    world.users.perTick = 0;
    world.config.timeout = '4s';
    const { code, stdout } = await world.cli(
      spec.containers[0].args.map((arg) => arg.replace('=/config/', '=').replace('=/records', '=records')),
    );
    expect([code, JSON.parse(stdout)]).toMatchObject([exit, { outcome: 'unproven', release: RELEASE }]);
  });

  test("the server's manifests are valid, its Pod is restricted, and it verifies a canary with the example's config", async () => {
    const file = 'examples/server/deployment.yaml';
    await cluster.kubectl(['-n', 'shop', 'apply', '--validate=strict', '-f', file]);
    // The controllers make the Pod only if its service account exists and its security settings are admitted.
    const podsOf = async (selector) =>
      JSON.parse(await cluster.kubectl(['-n', 'shop', 'get', 'pods', '-l', selector, '-o', 'json'])).items;
    const { Service, PersistentVolumeClaim } = recipe('deployment.yaml');
    const [{ spec }] = await until(async () => {
      const pods = await podsOf(`app=${Service.spec.selector.app}`);
      return pods.length > 0 && pods;
    }, "the server's Pod");
    const [{ args, env, ports, readinessProbe, livenessProbe, volumeMounts }] = spec.containers;
    const records = volumeMounts.find(({ mountPath }) => args.includes(`--out=${mountPath}`));
    expect(spec.volumes.find(({ name }) => name === records.name).persistentVolumeClaim.claimName).toBe(
      PersistentVolumeClaim.metadata.name,
    );
    const [{ port, targetPort }] = Service.spec.ports;
    const listen = `--listen=0.0.0.0:${ports.find(({ name }) => name === targetPort).containerPort}`;
    expect(args).toContain(listen);
    const { AnalysisTemplate, Rollout } = recipe('argo-rollouts.yaml');
    const callers = [
      AnalysisTemplate.spec.metrics[0].provider.web,
      ...recipe('flagger.yaml').Canary.spec.analysis.webhooks,
    ];
    for (const { url } of callers) expect(new URL(url).host).toBe(`${Service.metadata.name}.shop:${port}`);
    const serverToken = env.find(({ name }) => name === 'PRODPROOF_SERVER_TOKEN').valueFrom;
    expect(AnalysisTemplate.spec.args.find(({ name }) => name === 'token').valueFrom).toEqual(serverToken);

    const space = await cluster.namespace();
    await space.create('deployment', 'shop:2.0.0');
    await space.ready('shop:2.0.0');
    const world = await Production.open();
    world.env.KUBECONFIG = space.kubeconfig;
    world.seriesOf = (path, status) => `path="${path}",status="${status}",release="${RELEASE}"`;
    const prometheus = await startPrometheus({ shop: [world.url] });
    await prometheus.scraped('shop');
    useExample(world, 'examples/server/services/shop', {
      [`http://${Rollout.spec.strategy.canary.canaryService}.shop`]: world.url,
      'http://prometheus.monitoring:9090': prometheus.url,
      'namespace: shop, rollout: shop': `namespace: ${space.name}, deployment: web`,
    });
    mkdirSync(join(world.dir, 'config'));
    world.save('config/shop.yaml');
    const here = args.map((arg) => (arg === listen ? '--listen=0' : arg.replace('=/', '=')));
    const server = await startServer(world, [], here);
    for (const { httpGet } of [readinessProbe, livenessProbe])
      expect((await server.ask(httpGet.path, undefined, {})).status).toBe(200);
    const { id } = await server.post();
    expectOutcome(await world.withUsers(() => server.verdict(id)), 'verified');
    expect((await server.stop()).code).toBe(0);
  });
});

test.each(readdirSync('config/github'))(
  "actionlint accepts %s with the action's own inputs, and refuses a wrong one",
  async (name) => {
    const cwd = scratch();
    for (const folder of ['.git', '.github/workflows']) mkdirSync(join(cwd, folder), { recursive: true });
    cpSync('action.yml', join(cwd, 'action.yml'));
    const workflow = readFileSync(join('config/github', name), 'utf8').replace(
      'uses: OWNER/prodproof@main',
      'uses: ./',
    );
    const lint = (text) => {
      writeFileSync(join(cwd, '.github/workflows', name), text);
      return run('actionlint', [], { cwd });
    };
    await lint(workflow);
    await expect(lint(workflow.replace(' args:', ' arg:'))).rejects.toMatchObject({
      stdout: expect.stringContaining('"arg" is not defined'),
    });
  },
);

test('promtool accepts the metrics, and a Pushgateway takes them', async () => {
  const [world, address] = [await Production.open(), `127.0.0.1:${await freePort()}`];
  await daemon('prometheus-pushgateway', [`--web.listen-address=${address}`, '--persistence.file='], () =>
    fetch(`http://${address}/-/ready`),
  );
  world.config.service = 'shop/"eu"';
  const { code, stderr } = await world.cli(['verify', '--metrics', 'run.prom', '--pushgateway', `http://${address}`]);
  expect([code, stderr.includes('warning')]).toEqual([0, false]);
  await run('promtool', ['check', 'metrics'], { input: readFileSync(join(world.dir, 'run.prom')) });
  expect(await (await fetch(`http://${address}/metrics`)).text()).toMatch(
    /prodproof_outcome\{.*outcome="verified",service="shop\/\\"eu\\""\} 1/,
  );
});
