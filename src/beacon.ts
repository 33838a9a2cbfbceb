// For an app that sends neither sessions nor traces: without an error, nothing else would carry its release to Sentry.

/** The part of any JavaScript Sentry SDK that the beacon uses. */
export interface SentrySdk {
  getClient(): { getOptions(): { release?: string } } | undefined;
  captureMessage(message: string, context: { level: 'info'; fingerprint: string[] }): string;
  captureEvent?(event: { message: string; level: 'info'; fingerprint: string[] }): string;
  flush(timeoutMs?: number): PromiseLike<boolean>;
}

const FLUSH_MS = 2000;

/**
 * Sends one info message through the app's own client, with that client's release and environment. Call it after
 * `Sentry.init`, with the SDK that the app imports. It resolves to false if there was no client or no release, or the
 * event did not leave in time, and never rejects: a beacon must not take an app down.
 */
export async function beacon(sdk?: SentrySdk): Promise<boolean> {
  try {
    const sentry: SentrySdk = sdk ?? (await import('@sentry/node'));
    const release = sentry.getClient()?.getOptions().release;
    if (!release) return false;
    // One fingerprint keeps the beacons of all releases in one issue.
    const context = { level: 'info' as const, fingerprint: ['prodproof-beacon'] };
    const message = `prodproof beacon: ${release} started`;
    // From version 11, the SDK gives a message a stack trace, and then marks the process's session as errored.
    if (sentry.captureEvent) sentry.captureEvent({ message, ...context });
    else sentry.captureMessage(message, context);
    return await sentry.flush(FLUSH_MS);
  } catch {
    return false;
  }
}
