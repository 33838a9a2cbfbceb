// What the benchmarks share. They drive the built package in dist/.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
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

export async function openTracker() {
  const tracker = new Tracker();
  tracker.reads = 0;
  const server = await serveJson((url, request) => {
    tracker.reads += 1;
    return tracker.answer(url, request);
  });
  return Object.assign(tracker, server);
}

/** One server for many apps: /NAME/healthz and /NAME/metrics. `served()` is how many requests each has had. */
export async function openApps(served, onRequest = () => {}) {
  const server = createServer((request, response) => {
    onRequest();
    if (!request.url.includes('/metrics')) return response.end('ok');
    return response.end(
      `process_start_time_seconds ${startedAt}\nhttp_requests_total{path="/checkout",code="200"} ${served()}\n`,
    );
  });
  const startedAt = Date.now() / 1000;
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** Runs the CLI, and reads its peak memory and CPU time as it exits. */
export async function measure(args, { cwd, env, preload = [] }) {
  const usage = join(cwd, 'usage.json');
  const probe = `data:text/javascript,import{writeFileSync as w}from'node:fs';process.on('exit',()=>w(${JSON.stringify(usage)},JSON.stringify(process.resourceUsage())))`;
  const child = spawn(process.execPath, [...[probe, ...preload].flatMap((url) => ['--import', url]), CLI, ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
  });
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
