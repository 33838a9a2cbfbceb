// Sends the test event by OTLP/HTTP, as the app does. Nothing is ever written to the index directly.
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import { since } from '../../core/ranges.js';
import { jsonOf } from '../../kit/json.js';
import { agentFor, shown } from '../../kit/net/agents.js';
import { refusal, retryAtOf } from '../../kit/net/answers.js';
import { exchange } from '../../kit/net/request.js';
import { Gap, type Poll, type Source } from '../../kit/source.js';
import { type Flight, testEventReader } from '../../kit/test-event.js';
import { MB } from '../../kit/text-input.js';
import { allOf, during, type SearchApi } from './api.js';
import { type OpenSearchConfig, SECTION } from './config.js';
import { isTestEvent, testRecord } from './fields.js';
import { layoutsIn } from './layouts.js';
import { countRecords } from './records.js';

const RETRY_REFUSED_MS = 10 * SECOND_MS;
/** A pipeline may stamp it again, by its own clock. */
const CLOCK_SKEW_MS = 5 * MINUTE_MS;

export const NO_WAY_IN = `${SECTION}.otlp is not set, and prodproof does not write to the index`;

const rejection = z.object({
  partialSuccess: z.object({ rejectedLogRecords: z.coerce.number().positive(), errorMessage: z.string().optional() }),
});

type Otlp = NonNullable<OpenSearchConfig['otlp']>;

export function endpointOf(otlp: Otlp): URL {
  const url = new URL(otlp.url);
  url.pathname = url.pathname.replace(/\/*(v1\/logs\/?)?$/, '/v1/logs');
  return url;
}

async function send({ config, setup }: SearchApi, otlp: Otlp, signal: AbortSignal): Promise<Flight> {
  const [id, sentAt] = [randomBytes(16).toString('hex'), Date.now()];
  const answer = await exchange({
    url: endpointOf(otlp),
    method: 'POST',
    headers: { 'content-type': 'application/json', ...otlp.headers },
    body: JSON.stringify(testRecord(config, id, sentAt)),
    dispatcher: agentFor(setup, otlp.ca),
    signal,
    timeoutMs: setup.requestTimeoutMs,
    limitBytes: MB,
  });
  const rejected = rejection.safeParse(jsonOf(answer.text)).data?.partialSuccess;
  if (answer.status === 429 || rejected) {
    const refused = rejected ? (rejected.errorMessage ?? 'the receiver rejected it') : 'HTTP 429';
    return { sentAt, refused, retryAt: retryAtOf(answer) ?? sentAt + RETRY_REFUSED_MS };
  }
  if (answer.status >= 200 && answer.status < 300) return { sentAt, id };
  const gap = refusal(answer, `${SECTION}.otlp.headers`);
  if (gap.report.reason === 'denied') throw gap;
  throw new Gap('unreachable', `${shown(endpointOf(otlp).href)} did not take it: ${gap.message}`, {
    next: `Check that ${SECTION}.otlp.url takes OTLP/HTTP as JSON. The app's records may be turned away too.`,
  });
}

/** Looks through the same indices and fields as the search for errors, so that it is that search's control. */
async function find(api: SearchApi, ids: string[], { policy, signal }: Poll): Promise<string | undefined> {
  const range = since(policy.startedAt - CLOCK_SKEW_MS);
  for (const { scope, time } of await layoutsIn(api, range, signal)) {
    for (const id of ids)
      if ((await countRecords(api, allOf(scope, during(time, range), isTestEvent(api.config, id)), signal)) > 0)
        return id;
  }
  return undefined;
}

export function canarySource(api: SearchApi): Source {
  const { otlp } = api.config;
  return {
    id: 'opensearch:canary',
    role: 'canary',
    name: 'the test event',
    reproduce: api.reproduce(isTestEvent(api.config)),
    read: testEventReader(
      {
        send: async (_, { signal }) => (otlp ? send(api, otlp, signal) : { unavailable: NO_WAY_IN }),
        find: (ids, poll) => find(api, ids, poll),
      },
      api.setup.config,
    ),
  };
}
