// Sends the test event with a private SDK client, which adds no handler to the process and reads none of its settings.

import { agentFor } from '../../kit/net/agents.js';
import { type Answer, exchange } from '../../kit/net/request.js';
import { Gap } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import { VERSION } from '../../kit/version.js';
import type { SentryApi } from './api.js';

/** The test event has this environment, so that it never counts as the app's. A release would be created, so it has none. */
export const TEST_ENVIRONMENT = 'prodproof';

export const loadSdk = (): Promise<typeof import('@sentry/node')> => import('@sentry/node');

export async function sendTestEvent(
  { setup, config }: SentryApi,
  dsn: string,
): Promise<{ id: string; answer: Answer }> {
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
        new Gap('misconfigured', 'the Sentry SDK does not accept the DSN', {
          next: 'Correct tracker.sentry.dsn or SENTRY_DSN.',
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
