// One HTTP exchange, with a deadline and a size limit.
import { clearTimeout, setTimeout } from 'node:timers';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { duration } from '../../core/words.js';
import { VERSION } from '../environment.js';
import { basicAuthOf } from '../secrets.js';
import { Gap } from '../source.js';
import { MB } from '../text-input.js';
import { codeOf, messageOf } from '../usage-error.js';

const USER_AGENT = `prodproof/${VERSION}`;

export interface Exchange {
  url: URL;
  method?: string;
  headers?: Record<string, string | string[]>;
  body?: string | Uint8Array;
  dispatcher: Dispatcher;
  signal: AbortSignal;
  timeoutMs: number;
  limitBytes: number;
  /** Close the connection afterwards, so that the next request opens a new one. */
  fresh?: boolean;
  /** Give the start of an answer that is over the limit, in place of a gap. */
  truncate?: boolean;
}

export interface Answer {
  status: number;
  /** As UTF-8. */
  text: string;
  truncated: boolean;
  header(name: string): string | undefined;
  /** In lower case. */
  headerNames: string[];
  /** Each `Set-Cookie` header by itself. */
  cookies: string[];
}

interface Body {
  bytes: Buffer;
  /** These are only the first bytes of it. */
  truncated: boolean;
}

type Head = Pick<Answer, 'status' | 'header' | 'headerNames' | 'cookies'>;
type Received = Head & Body;

const TLS_ADVICE =
  'If the server uses a private CA, name its certificate in `ca` or NODE_EXTRA_CA_CERTS. Otherwise fix the certificate.';

/** No answer came. */
export class NoAnswer extends Gap {
  readonly code: string;
  /** The port that refused the connection, if one did. */
  readonly port: number | undefined;
  /** The connection was up and the request went out. */
  readonly sent: boolean;

  constructor(thrown: unknown, sent: boolean) {
    // With several addresses for a name, Node reports one error for each.
    const error = thrown instanceof AggregateError ? thrown.errors[0] : thrown;
    const [code, message] = [codeOf(error), messageOf(error)];
    super('unreachable', message.includes(code) || code.startsWith('UND_') ? message : `${message} (${code})`, {
      next: /CERT|SIGNATURE|ISSUER/.test(code) ? TLS_ADVICE : undefined,
    });
    this.code = code;
    this.port = error?.port;
    this.sent = sent;
  }
}

const lowerCased = (headers: Exchange['headers'] = {}): Exchange['headers'] =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));

const tooLarge = (limitBytes: number): Gap =>
  new Gap('too_large', `the answer is over the limit of ${limitBytes / MB} MB`);

function receive(request: Exchange): Promise<Received> {
  const { url, signal, timeoutMs, limitBytes } = request;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    let controller: Dispatcher.DispatchController | undefined;
    let head: Head | undefined;
    let over = false;
    const end = (result: Received | Gap, hangUp: boolean): void => {
      if (over) return;
      over = true;
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
      if (result instanceof Gap) reject(result);
      else resolve(result);
      if (hangUp) controller?.abort(new Error('closed'));
    };
    const answer = (truncated: boolean): Received | Gap =>
      head
        ? { ...head, truncated, bytes: Buffer.concat(chunks, Math.min(size, limitBytes)) }
        : new Gap('unreadable', 'no status');
    const fail = (error: unknown, hangUp = true): void => end(new NoAnswer(error, controller !== undefined), hangUp);
    const stop = (): void => fail(new Error('the run ended before it answered'));
    const timer = setTimeout(
      () => fail(new Error(`${controller ? 'no answer' : 'no connection'} within ${duration(timeoutMs)}`)),
      timeoutMs,
    );
    if (signal.aborted) return stop();
    signal.addEventListener('abort', stop);
    request.dispatcher.dispatch(
      {
        origin: url.origin,
        path: url.pathname + url.search,
        method: request.method ?? 'GET',
        headers: { 'user-agent': USER_AGENT, ...basicAuthOf(url), ...lowerCased(request.headers) },
        body: request.body,
        reset: request.fresh,
      },
      {
        onRequestStart(started) {
          controller = started;
          if (over) started.abort(new Error('closed'));
        },
        onResponseStart(_, status, headers) {
          const cookies = [headers['set-cookie'] ?? []].flat();
          head = {
            status,
            cookies,
            headerNames: Object.keys(headers),
            header: (name) => headers[name.toLowerCase()]?.toString(),
          };
        },
        onResponseData(_, chunk) {
          size += chunk.length;
          chunks.push(chunk);
          if (size <= limitBytes) return;
          end(request.truncate ? answer(true) : tooLarge(limitBytes), true);
        },
        onResponseEnd: () => end(answer(false), false),
        onResponseError: (_, error) => fail(error, false),
      },
    );
  });
}

/** Undoes `Content-Encoding`, and stops at the limit. Like a browser, it ignores a value that is no compression. */
async function unpack({ status, header, bytes, truncated }: Received, limitBytes: number): Promise<Body> {
  const encoding = /\b(gzip|deflate|br|zstd|compress)\b/.exec(header('content-encoding')?.toLowerCase() ?? '')?.[0];
  if (!encoding || bytes.length === 0) return { bytes, truncated };
  const isPart = truncated || status === 206;
  const unpacker =
    encoding === 'br'
      ? createBrotliDecompress(isPart ? { finishFlush: constants.BROTLI_OPERATION_FLUSH } : {})
      : createUnzip(isPart ? { finishFlush: constants.Z_SYNC_FLUSH } : {});
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of unpacker.end(bytes)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > limitBytes) return { bytes: Buffer.concat(chunks, limitBytes), truncated: true };
    }
  } catch (error) {
    // The status of a redirect or an error speaks without its body.
    if (status >= 300) return { bytes: Buffer.alloc(0), truncated: false };
    const why = ['zstd', 'compress'].includes(encoding) ? 'only gzip, deflate and br are supported' : messageOf(error);
    throw new Gap('unreadable', `the answer is compressed with ${encoding}, and cannot be unpacked: ${why}`);
  }
  return { bytes: Buffer.concat(chunks), truncated };
}

export async function exchange(request: Exchange): Promise<Answer> {
  const received = await receive(request);
  const { bytes, truncated } = await unpack(received, request.limitBytes);
  if (truncated && !request.truncate) throw tooLarge(request.limitBytes);
  const { status, header, headerNames, cookies } = received;
  return { status, header, headerNames, cookies, truncated, text: new TextDecoder().decode(bytes) };
}
