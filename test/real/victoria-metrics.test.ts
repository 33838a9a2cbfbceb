import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { criterion, expectOutcome, Production, totalOf } from '../support/production.js';
import { daemon } from '../support/programs.js';
import { freePort, scratch, until } from '../support/servers.js';

describe.concurrent('VictoriaMetrics', () => {
  const worlds = {};
  let samplesOf;
  beforeAll(async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    for (const job of ['healthy', 'failing', 'vanishing']) {
      const world = await Production.open();
      world.config.traffic = { minRequests: 20, prometheus: { url, selector: `http_requests_total{job="${job}"}` } };
      world.serve('/checkout', 200, 30);
      worlds[job] = world;
    }
    const scrape_configs = Object.entries(worlds).map(([job_name, world]) => ({
      job_name,
      static_configs: [{ targets: [new URL(world.url).host] }],
    }));
    const file = join(scratch(), 'scrape.yml');
    writeFileSync(file, JSON.stringify({ global: { scrape_interval: '1s' }, scrape_configs }));
    samplesOf = async (selector) => {
      const answer = await fetch(`${url}/api/v1/query?${new URLSearchParams({ query: `${selector}[5m]` })}`);
      return (await answer.json()).data.result.flatMap(({ values }) => values.map(([, value]) => value));
    };
    const flags = [
      `-httpListenAddr=${new URL(url).host}`,
      `-storageDataPath=${scratch()}`,
      `-promscrape.config=${file}`,
    ];
    const hasScraped = async (job) => (await samplesOf(`http_requests_total{job="${job}"}`)).length > 0;
    await daemon('victoria-metrics', flags, async () =>
      (await Promise.all(Object.keys(worlds).map(hasScraped))).every(Boolean),
    );
  });

  test('a target that is only seconds old verifies, with its exact count', async () => {
    worlds.healthy.users.perTick = 0;
    worlds.healthy.config.timeout = '15s';
    const document = await worlds.healthy.verify();
    expectOutcome(document, 'verified');
    expect(criterion(document, 'traffic').evidence.requests).toBe(30);
  });

  test('5xx answers in a new series are over errors.max', async () => {
    const world = worlds.failing;
    Object.assign(world.config, { stableFor: '25s', errors: { max: 0 } });
    expectOutcome(await world.verify({ onLive: () => world.serve('/checkout', 500, 5) }), 'failed', '5 answers');
  });

  test('the NaN that marks the end of a series is no gap', async () => {
    const world = worlds.vanishing;
    world.counters.delete('path="/checkout",status="200"');
    await until(async () => (await samplesOf('http_requests_total{job="vanishing"}')).includes('NaN'), 'the mark');
    const seen = await (await world.source('prometheus'))({ windowStart: Date.now() - 120_000 });
    expect([seen.kind, totalOf(seen, ({ route }) => route === '/checkout')]).toEqual(['requests', 30]);
  });
});
