// Replies, refusals and request bodies. Every body is JSON unless a route says otherwise: Argo Rollouts takes any other
// answer with a 2xx status for a pass.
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
