// `prodproof serve` as a process, in front of a small production.
import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Production, RELEASE } from './production.js';
import { cleanUp, cli, until } from './servers.js';

export const TOKEN = 'the-token-of-this-server';
export const SHOP = { service: 'shop', release: RELEASE };

export const runsIn = (world) => readdirSync(world.out).filter((name) => /^\d/.test(name));

/** A production whose users come only when the test says so, with its config in services/. */
export async function quietProduction(bend = () => {}) {
  const world = await Production.open();
  Object.assign(world.config, { release: undefined, timeout: '2m' });
  await bend(world);
  mkdirSync(join(world.dir, 'services'));
  world.save('services/shop.yaml');
  return world;
}

export async function startServer(world, flags = [], args = ['serve', '--config', 'services', '--listen', '0']) {
  let child;
  const server = { log: '' };
  const onSpawn = (spawned) => {
    child = spawned;
    child.stderr.on('data', (chunk) => {
      server.log += chunk;
    });
  };
  const ended = cli([...args, ...flags], {
    cwd: world.dir,
    env: { ...world.env, PRODPROOF_SERVER_TOKEN: TOKEN },
    onSpawn,
  });
  const exited = once(child, 'exit');
  const stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return exited.then(() => ended);
  };
  cleanUp(() => stop('SIGKILL'));
  const url = await until(() => {
    if (child.exitCode !== null) throw new Error(`the server ended:\n${server.log}`);
    return /Listening on (\S+).*\n.*\n/.exec(server.log)?.[1];
  }, 'the server');

  /** A GET, or with a body a POST. */
  async function ask(path, body, headers = { authorization: `Bearer ${TOKEN}` }) {
    const sent = typeof body === 'object' ? JSON.stringify(body) : body;
    const response = await fetch(`${url}${path}`, { method: body === undefined ? 'GET' : 'POST', body: sent, headers });
    const isJson = response.headers.get('content-type') === 'application/json';
    return { status: response.status, body: await (isJson ? response.json() : response.text()) };
  }
  const post = async (more = {}) => (await ask('/v1/verifications', { ...SHOP, ...more })).body;
  const verdict = (id) =>
    until(async () => (await ask(`/v1/verifications/${id}`)).body.document, `the verdict of ${id}`);
  const shows = (text) =>
    until(async () => (await ask('/')).body.includes(text)).catch(async () => {
      throw new Error(`the page does not show ${text}:\n${(await ask('/')).body.split('<body>')[1]}`);
    });
  return Object.assign(server, { url, stop, ask, post, verdict, shows });
}
