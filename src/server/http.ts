// Replies, refusals, request bodies and the token. Every body is JSON unless a route says otherwise: Argo Rollouts takes
// any other answer with a 2xx status for a pass.

import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import { jsonOf } from '../kit/json.js';
import { safeJson } from '../report/plain.js';
import { firstIssue } from '../store/stored-run.js';

export const BODY_LIMIT_BYTES = 16 * 1024;

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: string;
}

export const jsonReply = (value: object, status = 200, headers: Reply['headers'] = {}): Reply => ({
  status,
  headers: { 'content-type': 'application/json', ...headers },
  body: `${safeJson(value)}\n`,
});

/** A request that is turned down. The message is for its sender. */
export class Refusal extends Error {
  readonly status: number;
  readonly headers: Reply['headers'];

  constructor(status: number, message: string, headers: Reply['headers'] = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

export async function readJsonBody(request: IncomingMessage): Promise<unknown> {
  const tooLarge = (): Refusal =>
    new Refusal(413, `the body is over the limit of ${BODY_LIMIT_BYTES / 1024} KB`, { connection: 'close' });
  if (Number(request.headers['content-length']) > BODY_LIMIT_BYTES) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  // The connection must stay open for the refusal.
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > BODY_LIMIT_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  return jsonOf(Buffer.concat(chunks).toString());
}

export function checked<Shape extends z.ZodType>(shape: Shape, body: unknown): z.output<Shape> {
  if (body === undefined) throw new Refusal(400, 'the body is not JSON');
  const result = shape.safeParse(body);
  if (!result.success) throw new Refusal(400, `in the body, ${firstIssue(result.error)}`);
  return result.data;
}

/** Digests have one length, so the comparison takes the same time whatever was sent. */
const digestOf = (text: string): Buffer => createHash('sha256').update(text.trim()).digest();

function tokenInHeader({ method, headers }: IncomingMessage): string | undefined {
  const [, scheme = '', value = ''] = /^(\w+) +(.*)$/.exec(headers.authorization ?? '') ?? [];
  if (scheme.toLowerCase() === 'bearer') return value;
  // A browser also sends its password with a form that another site posts, so that one is good only for reading.
  if (scheme.toLowerCase() !== 'basic' || method === 'POST') return undefined;
  const userAndPassword = Buffer.from(value, 'base64').toString();
  return userAndPassword.slice(userAndPassword.indexOf(':') + 1);
}

/** The token is never taken from a URL, since proxies log those. `inBody` is for Flagger, which cannot send a header. */
export function requireToken(token: string, request: IncomingMessage, inBody?: unknown): void {
  const isRight = (given: unknown): boolean =>
    typeof given === 'string' && timingSafeEqual(digestOf(given), digestOf(token));
  if (isRight(tokenInHeader(request)) || isRight(inBody)) return;
  throw new Refusal(
    401,
    "the token is missing or wrong. Send it as a bearer token, as Flagger's metadata.token, or as the password in a browser",
    { 'www-authenticate': request.method === 'POST' ? 'Bearer' : 'Basic realm="prodproof", charset="UTF-8"' },
  );
}
