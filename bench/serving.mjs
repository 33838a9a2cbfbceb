// `prodproof serve` as a process, for the benchmarks that call it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { listen, measure } from './support.mjs';

export const TOKEN = 'the-token-of-the-benchmark';

export function saveService(cwd, config) {
  mkdirSync(join(cwd, 'services'), { recursive: true });
  writeFileSync(join(cwd, 'services', `${config.service}.json`), JSON.stringify(config));
}

export async function freeUrl() {
  const { url, close } = await listen(() => {});
  close();
  return url;
}

/** A GET, or with a body a POST. Resolves to the text of the answer. */
export async function ask(url, path, body) {
  const answer = await request(`${url}${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${TOKEN}` },
    body: body && JSON.stringify(body),
  });
  const text = await answer.body.text();
  if (answer.statusCode === 200 || answer.statusCode === 409) return text;
  throw Object.assign(new Error(`${path}: ${answer.statusCode} ${text}`), { status: answer.statusCode });
}

export const verification = async (url, body) => JSON.parse(await ask(url, '/v1/verifications', body));

/** `stop` resolves to what `measure` gives. */
export function startServer(url, { cwd, tracker, preload, env }) {
  let child;
  const ended = measure(['serve', '--config', 'services', '--listen', new URL(url).host], {
    ...{ cwd, preload },
    env: { SENTRY_AUTH_TOKEN: tracker.token, PRODPROOF_SERVER_TOKEN: TOKEN, ...env },
    onSpawn: (spawned) => {
      child = spawned;
    },
  });
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);
  ended.then(() => process.off('exit', kill));
  return {
    signal: (name) => child.kill(name),
    stop: (name = 'SIGTERM') => child.kill(name) && ended,
    async listening() {
      while (!(await ask(url, '/healthz').catch(() => false))) {
        if (child.exitCode !== null) throw new Error((await ended).stderr);
        await sleep(20);
      }
    },
  };
}
