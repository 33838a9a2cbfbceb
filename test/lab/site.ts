// One stack, running: a proxy and perhaps Prometheus that stay, and an app that each deploy replaces.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Tracker } from '../../src/demo/tracker.js';
import { startPrometheus } from '../support/prometheus.js';
import { cli, json, listen, scratch } from '../support/servers.js';
import { APPS } from './apps.js';
import { Load, statusOf } from './load.js';
import { reservePort, startServer } from './processes.js';
import { PROXIES } from './proxies.js';

const BROWSER = 'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0';
const MONITOR = 'kube-probe/1.34';
const SHORT_FLUSH_MS = 500;
/** Sentry holds drop statistics back for this long. */
const REAL_OUTCOMES_LAG_MS = 120_000;

export class Site {
  /** The project's folder, with the config and the access log. */
  dir = scratch();
  /** The changes to the app that `doctor` has asked for. */
  remedies = new Set();
  #killApp = async () => {};
  #killProxy;
  #runProxy;
  #loads = [];

  static async open(stack) {
    const site = Object.assign(new Site(), { stack, app: APPS[stack.app], appPort: await reservePort() });
    await site.#startTracker();
    await site.#startProxy();
    if (stack.traffic === 'Prometheus') await site.#startPrometheus();
    return site;
  }

  get appAddress() {
    return `127.0.0.1:${this.appPort}`;
  }

  async #startTracker() {
    const { url } = await listen(async (request, response) => {
      const { body, status, headers } = await this.tracker.answer(new URL(request.url, url), request).catch((error) => {
        // An app that is killed in the middle of an envelope is no fault of the tracker's.
        if (!request.complete) return { status: 400, body: {} };
        throw error;
      });
      json(response, body, status, headers);
    });
    this.trackerUrl = url;
    this.#clearTracker();
  }

  async #startProxy() {
    const address = `127.0.0.1:${await reservePort()}`;
    this.url = `http://${address}`;
    if (this.stack.traffic === "proxy's metrics") this.proxyMetricsAddress = `127.0.0.1:${await reservePort()}`;
    const { command, files } = PROXIES[this.stack.proxy]({
      address,
      upstream: this.appAddress,
      health: this.app.health,
      metrics: this.proxyMetricsAddress,
    });
    for (const [name, text] of Object.entries(files)) writeFileSync(join(this.dir, name), text);
    const isUp = async () => (await statusOf(this.url + this.app.health)) >= 500;
    this.#runProxy = () => startServer(command, isUp, { dir: this.dir });
    this.#killProxy = await this.#runProxy();
  }

  async #startPrometheus() {
    const job = { job_name: 'shop', metrics_path: this.app.metrics, static_configs: [{ targets: [this.appAddress] }] };
    const config = { global: { scrape_interval: '2s', scrape_timeout: '2s' }, scrape_configs: [job] };
    const args = ['--web.enable-admin-api'];
    this.prometheus = await startPrometheus({}, { config, args, port: await reservePort() });
  }

  /** Empties the tracker, the log and Prometheus, so that no case has the faults of another in its baseline. */
  async forgetPast() {
    await this.stop();
    this.#clearTracker();
    await this.#killProxy();
    rmSync(join(this.dir, 'access.log'), { force: true });
    this.#killProxy = await this.#runProxy();
    if (!this.prometheus) return;
    const deletion = `${this.prometheus.url}/api/v1/admin/tsdb/delete_series?match[]={job="shop"}`;
    expect((await fetch(deletion, { method: 'POST' })).status).toBe(204);
  }

  #clearTracker() {
    this.tracker = Object.assign(new Tracker(), { url: this.trackerUrl });
    if (this.stack.realTimers) this.tracker.lagMs.outcomes = REAL_OUTCOMES_LAG_MS;
  }

  /** Replaces the app, and waits until it answers through the proxy. Returns the time at which the deploy began. */
  async deploy(tag, appFault = '') {
    await this.stop();
    const began = new Date();
    const env = Object.assign(
      { PORT: this.appPort, LAB_FAULT: appFault, SENTRY_DSN: this.tracker.dsn, SENTRY_RELEASE: tag },
      // With a name, no SDK asks DNS for one.
      { SENTRY_SERVER_NAME: 'lab' },
      this.stack.realTimers ? {} : { LAB_FLUSH_MS: SHORT_FLUSH_MS },
      this.stack.env,
      ...[...this.remedies].map(({ env }) => env(scratch())),
    );
    const answers = async () => (await statusOf(this.url + this.app.health, MONITOR)) === 200;
    this.#killApp = await startServer(this.app.command(this.appPort), answers, { env });
    return began;
  }

  crash() {
    return this.#killApp();
  }

  /** Users look at /products, and every nth request goes to /checkout, where the faults are. */
  sendUsers({ perSecond, checkoutEvery = 5 }) {
    const urlOf = (n) => `${this.url}${n % checkoutEvery === 0 ? '/checkout' : '/products'}`;
    return this.#start({ perSecond, agent: BROWSER, urlOf });
  }

  sendMonitors(perSecond) {
    return this.#start({ perSecond, agent: MONITOR, urlOf: () => this.url + this.app.health });
  }

  #start(options) {
    this.#loads.push(new Load(options));
    return this.#loads.at(-1);
  }

  /** Ends the traffic first, so that no request fails because the app is gone. */
  async stop() {
    await Promise.all(this.#loads.splice(0).map((load) => load.stop()));
    await this.#killApp();
  }

  prodproof(...args) {
    return cli(args, { cwd: this.dir, env: { SENTRY_URL: this.trackerUrl, SENTRY_AUTH_TOKEN: this.tracker.token } });
  }
}
