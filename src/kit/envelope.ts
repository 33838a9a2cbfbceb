// Sends the test event to a tracker that takes Sentry's envelopes.
// It has a private SDK client, which adds no handler to the process and reads none of its settings.

import { SECOND_MS } from '../core/numbers.js';
import { agentFor } from './net/agents.js';
import { refusal, retryAtOf } from './net/answers.js';
import { type Answer, exchange } from './net/request.js';
import { Gap, type Setup } from './source.js';
import type { Flight } from './test-event.js';
import { MB } from './text-input.js';
import { VERSION } from './version.js';

/** The test event has this environment, so that it never counts as the app's. A release would be created, so it has none. */
export const TEST_ENVIRONMENT = 'prodproof';

const RETRY_REFUSED_MS = 10 * SECOND_MS;

export const loadSdk = (): Promise<typeof import('@sentry/node')> => import('@sentry/node');

/** The tracker's address, and what it takes to reach it. */
interface Destination {
  setup: Setup;
  config: { url: string; headers?: Record<string, string>; ca?: string };
}

async function post({ setup, config }: Destination, dsn: string): Promise<{ id: string; answer: Answer }> {
  const { NodeClient, Scope, createTransport } = await loadSdk();
  return new Promise((resolve, reject) => {
    const client = new NodeClient({
      dsn,
      environment: TEST_ENVIRONMENT,
      includeServerName: false,
      sendClientReports: false,
      enableRuntimeChannelInjection: false,
      integrations: [],
      stackParser: () => [],
      // Through our own connections, so that the proxy, the private CA and the deadline hold for it too.
      transport: (options) =>
        createTransport(options, async ({ body }) => {
          // An open client keeps a listener on the process.
          void client.close();
          const url = new URL(options.url);
          const headers = {
            ...(url.origin === new URL(config.url).origin && config.headers),
            'content-type': 'application/x-sentry-envelope',
          };
          const request = {
            url,
            method: 'POST',
            body,
            headers,
            dispatcher: agentFor(setup, config.ca),
            signal: setup.shared.signal,
          };
          await exchange({ ...request, timeoutMs: setup.requestTimeoutMs, limitBytes: MB }).then(
            (answer) => resolve({ id, answer }),
            reject,
          );
          return {};
        }),
    });
    if (!client.getTransport())
      reject(
        new Gap('misconfigured', 'the DSN for the test event is not valid', {
          next: 'Correct the DSN in the config, its variable or the project. It has the form https://KEY@HOST/NUMBER.',
        }),
      );
    const scope = new Scope();
    scope.setClient(client);
    const id = scope.captureEvent({
      level: 'info',
      message: 'prodproof test event: it shows that this project takes events. No action is needed.',
      fingerprint: ['prodproof-canary'],
      tags: { 'prodproof.version': VERSION },
    });
  });
}

export async function sendTestEvent(to: Destination, dsn: string): Promise<Flight> {
  await loadSdk();
  const sentAt = Date.now();
  const { id, answer } = await post(to, dsn);
  const limits = answer.header('x-sentry-rate-limits') ?? '';
  if (answer.status === 429 || /(^|,)\s*[\d.]+:([\w;]*\b(error|default)\b[\w;]*)?:/.test(limits)) {
    return {
      sentAt,
      refused: `HTTP ${answer.status} ${limits}`.trim(),
      retryAt: retryAtOf(answer) ?? sentAt + RETRY_REFUSED_MS,
    };
  }
  if (answer.status >= 200 && answer.status < 300) return { sentAt, id };
  throw new Gap('unreachable', `it could not be sent: ${refusal(answer, '').message}`, {
    next: "Check the DSN, and that its key is enabled. The app's events may be turned away too.",
  });
}
