// A small production on loopback: the app, its engine, its tracker and its users.
import { Agent, request } from 'undici';
import type { ConfigInput } from '../config/schema.js';
import type { Environment } from '../kit/environment.js';
import { Engine } from './engine.js';
import { RELEASE, type Scenario } from './scenarios.js';
import { serveJson } from './serve.js';
import { Tracker } from './tracker.js';

const TICK_MS = 50;

export interface Stage {
  config: ConfigInput;
  env: Environment;
  close(): void;
}

function sendUsers(url: string, perSecond: number): () => void {
  const dispatcher = new Agent({ connections: 8 });
  // A user who finds the shop down just leaves.
  const visit = (): Promise<unknown> =>
    request(url, { dispatcher }).then(
      ({ body }) => body.dump(),
      () => {},
    );
  const timer = setInterval(() => Array.from({ length: (perSecond * TICK_MS) / 1000 }, visit), TICK_MS);
  return () => {
    clearInterval(timer);
    void dispatcher.destroy();
  };
}

export async function openStage(scenario: Scenario): Promise<Stage> {
  const tracker = new Tracker();
  const sentry = await serveJson((url, incoming) => tracker.answer(url, incoming));
  tracker.url = sentry.url;
  tracker.overQuota = scenario.overQuota ?? false;

  // The app's port has to be known before it starts, and to stay the same when it restarts.
  const shop = await serveJson(() => ({ body: null }));
  shop.close();
  const appEnv = {
    PORT: new URL(shop.url).port,
    SENTRY_DSN: tracker.dsn,
    SENTRY_RELEASE: RELEASE,
    SENTRY_ENVIRONMENT: 'demo',
    APP_RELEASE: RELEASE,
  };
  const engine = new Engine(RELEASE.replace('@', ':'), { ...appEnv, ...scenario.app });
  const docker = await serveJson((url) => engine.answer(url));
  engine.start();
  const stopUsers = sendUsers(`${shop.url}/checkout`, scenario.usersPerSecond);

  return {
    config: {
      release: RELEASE,
      env: 'demo',
      timeout: scenario.timeout ?? '13s',
      interval: '250ms',
      stableFor: '1s',
      probes: [{ url: `${shop.url}/healthz`, contains: 'ok', release: { header: 'x-release' } }],
      containers: [{ docker: { name: 'shop' } }],
      traffic: { minRequests: 300, metrics: { urls: [`${shop.url}/metrics`] } },
      tracker: {
        sentry: { url: sentry.url, org: tracker.org, project: tracker.project.slug, environment: 'demo' },
        settle: '1s',
      },
    },
    env: { SENTRY_AUTH_TOKEN: tracker.token, DOCKER_HOST: docker.url.replace('http', 'tcp') },
    close() {
      stopUsers();
      engine.stop();
      docker.close();
      sentry.close();
    },
  };
}
