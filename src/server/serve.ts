// The server from its first connection to the hand-back of its runs.
import { once } from 'node:events';
import { accessSync, constants, mkdirSync } from 'node:fs';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { list } from '../core/words.js';
import { isDiskFull, messageOf, UsageError } from '../kit/usage-error.js';
import { BODY_LIMIT_BYTES, jsonReply, Refusal, type Reply } from './http.js';
import { ServerMetrics } from './overview.js';
import { type Context, route } from './routes.js';
import type { Settings } from './runner-thread.js';
import { RunnerThread } from './runner-thread.js';
import { Verifications } from './verifications.js';

/** A caller has this long to send its request. */
const REQUEST_TIMEOUT_MS = 10_000;

const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

function requireWritable(out: string): void {
  try {
    mkdirSync(out, { recursive: true });
    accessSync(out, constants.W_OK);
  } catch (error) {
    if (!isDiskFull(error)) throw new UsageError(`cannot write to ${out} (--out): ${messageOf(error)}`);
  }
}

/** Resolves to the server's URL. */
async function listen(server: Server, { host, port }: Settings): Promise<string> {
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new UsageError(`cannot listen on ${host}:${port} (--listen): ${messageOf(error)}`);
  });
  const { address, family, port: bound } = server.address() as AddressInfo;
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${bound}`;
}

async function answer(context: Context, request: IncomingMessage): Promise<Reply> {
  try {
    return await route(context, request);
  } catch (error) {
    const isRefusal = error instanceof Refusal;
    if (!isRefusal && !request.readableAborted) context.log(`error: ${messageOf(error)}`);
    const { status, message, headers } = isRefusal
      ? error
      : new Refusal(500, "prodproof itself broke. This says nothing about the release. See the server's log");
    context.metrics.noteRefusal(status);
    return jsonReply({ error: message }, status, headers);
  }
}

/** Serves until `stop`. Then it waits for `after` commands, unless `killAfter` ends them. */
export async function serve(settings: Settings, stop: AbortSignal, killAfter: AbortSignal): Promise<void> {
  const { out, configs, mostRuns, runAfter, log } = settings;
  requireWritable(out);
  const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: 1000 });
  // A second server that cannot have the port must not take up any run.
  const url = await listen(server, settings);
  const runner = new RunnerThread(settings);
  const verifications = new Verifications(settings, runner);
  const metrics = new ServerMetrics(settings, () => runner.load);
  runner.onVerdict = (run, document) => {
    verifications.noteVerdict(run, document);
    metrics.noteVerdict(document);
  };
  const context = { ...settings, verifications, metrics };
  server.on('request', async (request, response) => {
    const { status, headers, body } = await answer(context, request);
    response.writeHead(status, { ...HEADERS, ...headers }).end(body);
  });
  log(`Listening on ${url} for ${list([...configs.keys()], 10)}`);
  log(
    `At most ${mostRuns} runs at once, and ${BODY_LIMIT_BYTES / 1024} KB in a request. "after" is ${runAfter ? 'run' : 'not run'}.`,
  );

  if (!stop.aborted) await Promise.race([once(stop, 'abort'), runner.stopped]);
  log(`${stop.reason}: leaving ${runner.load} under way for the next start.`);
  server.close().closeAllConnections();
  killAfter.addEventListener('abort', () => runner.order({ kind: 'kill-after' }));
  runner.order({ kind: 'hand-back' });
  await runner.stopped;
}
