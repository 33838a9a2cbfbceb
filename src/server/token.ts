// Who may ask. The token is never taken from a URL, since proxies log those.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Refusal } from './http.js';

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

/** `inBody` is for Flagger, which cannot send a header. */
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
