// What the benchmarks share. They drive the built package in dist/.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { serveJson } from '../dist/demo/serve.js';
import { Tracker } from '../dist/demo/tracker.js';

export const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'prodproof-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Prints a figure beside its target. A miss makes the benchmark exit 1. */
export function report(what, figure, target, holds) {
  console.log(
    `${target === undefined ? '    ' : holds ? 'ok  ' : 'MISS'} ${what}: ${figure}${target === undefined ? '' : ` (target: ${target})`}`,
  );
  if (target !== undefined && !holds) process.exitCode = 1;
}

/** Sentry's requests a second, and at once, for each endpoint of an organization. */
export const LIMITS = { events: [30, 15], stats_v2: [20, 15], issues: [10, 5], other: [40, 25] };

/** Answers after `latencyMs`, and with a 429 past Sentry's limits. */
function likeSentry(latencyMs, answer) {
  const windows = new Map();
  return async (url, request) => {
    const [, , , scope, , ...rest] = url.pathname.split('/');
    const name = scope === 'projects' ? `project ${rest[1]}` : rest[0];
    const [limit, atOnce] = scope === 'envelope' ? [Infinity, Infinity] : (LIMITS[name] ?? LIMITS.other);
    await sleep(latencyMs / 2);
    const second = Math.floor(Date.now() / 1000);
    const state = windows.get(name) ?? { running: 0 };
    windows.set(name, Object.assign(state, { second, used: state.second === second ? state.used + 1 : 1 }));
    const values = { limit, remaining: Math.max(0, limit - state.used), reset: second + 1, concurrentlimit: atOnce };
    const headers = Object.fromEntries(
      Object.entries(values).map(([key, value]) => [`x-sentry-rate-limit-${key}`, value]),
    );
    const refused = state.used > limit || state.running >= atOnce;
    state.running += 1;
    const reply = refused ? { status: 429, body: 'Too many requests' } : await answer(url, request);
    await sleep(latencyMs / 2);
    state.running -= 1;
    return { ...reply, headers: { ...(scope !== 'envelope' && headers), ...reply.headers } };
  };
}

export async function openTracker(latencyMs, onRequest = () => {}) {
  const tracker = new Tracker();
  tracker.reads = 0;
  const answer = (url, request) => {
    tracker.reads += 1;
    onRequest(url);
    return tracker.answer(url, request);
  };
  const server = await serveJson(latencyMs ? likeSentry(latencyMs, answer) : answer);
  return Object.assign(tracker, server);
}

export async function listen(handler) {
  const server = createServer(handler);
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** One server for many apps: /NAME/healthz and /NAME/metrics. `served()` is how many requests each has had. */
export function openApps(served, onRequest = () => {}) {
  const startedAt = Date.now() / 1000;
  return listen((request, response) => {
    onRequest();
    if (!request.url.includes('/metrics')) return response.end('ok');
    return response.end(
      `process_start_time_seconds ${startedAt}\nhttp_requests_total{path="/checkout",code="200"} ${served()}\n`,
    );
  });
}

/** Runs the CLI, and reads its peak memory and CPU time as it exits. A process that is killed has neither. */
export async function measure(args, { cwd, env, preload = [], onSpawn }) {
  const usage = join(cwd, 'usage.json');
  writeFileSync(usage, '{}');
  const probe = `data:text/javascript,import{writeFileSync as w}from'node:fs';process.on('exit',()=>w(${JSON.stringify(usage)},JSON.stringify(process.resourceUsage())))`;
  const child = spawn(process.execPath, [...[probe, ...preload].flatMap((url) => ['--import', url]), CLI, ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
  });
  onSpawn?.(child);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(readFileSync(usage, 'utf8'));
  return {
    code,
    stdout,
    stderr,
    endedAt: Date.now(),
    megabytes: Math.round(maxRSS / 1024),
    cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
  };
}
