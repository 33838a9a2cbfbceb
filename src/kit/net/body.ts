// An answer's bytes as text: unpacked, and decoded, as a browser would.
import type { Transform } from 'node:stream';
import { constants, createBrotliDecompress, createInflateRaw, createUnzip } from 'node:zlib';
import { Gap } from '../source.js';
import { messageOf } from '../usage-error.js';

export interface Body {
  bytes: Buffer;
  /** These are only the first bytes of it. */
  truncated: boolean;
}

const ZLIB_DEFLATE_METHOD = 8;

function unpackerFor(encoding: string, { bytes, truncated }: Body): Transform {
  if (encoding === 'br')
    return createBrotliDecompress(truncated ? { finishFlush: constants.BROTLI_OPERATION_FLUSH } : {});
  const options = truncated ? { finishFlush: constants.Z_SYNC_FLUSH } : {};
  // Some servers send `deflate` without zlib's header.
  if (encoding === 'deflate' && bytes.readUInt8(0) % 16 !== ZLIB_DEFLATE_METHOD) return createInflateRaw(options);
  if (['gzip', 'deflate'].includes(encoding)) return createUnzip(options);
  throw new Error('only gzip, deflate and br are supported');
}

async function unpackOnce(body: Body, encoding: string, limitBytes: number): Promise<Body> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of unpackerFor(encoding, body).end(body.bytes)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > limitBytes) return { bytes: Buffer.concat(chunks, limitBytes), truncated: true };
    }
  } catch (error) {
    throw new Gap(
      'unreadable',
      `the answer is compressed with ${encoding}, and cannot be unpacked: ${messageOf(error)}`,
    );
  }
  return { bytes: Buffer.concat(chunks), truncated: body.truncated };
}

/** Undoes `Content-Encoding`, and stops at the limit. Like a browser, it ignores a value that is no compression. */
export async function unpack(packed: Body, contentEncoding: string, limitBytes: number): Promise<Body> {
  const encodings = contentEncoding.toLowerCase().match(/\b(gzip|deflate|br|zstd|compress)\b/g) ?? [];
  let body = packed;
  for (const encoding of encodings.toReversed()) {
    if (body.bytes.length > 0) body = await unpackOnce(body, encoding, limitBytes);
  }
  return body;
}

const BYTE_ORDER_MARKS = { efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };

export function textOf(bytes: Buffer, contentType: string): string {
  const start = bytes.toString('hex', 0, 3);
  const marked = Object.entries(BYTE_ORDER_MARKS).find(([mark]) => start.startsWith(mark))?.[1];
  try {
    return new TextDecoder(marked ?? /charset="?([\w-]+)/i.exec(contentType)?.[1]).decode(bytes);
  } catch {
    // The charset is not one that exists.
    return new TextDecoder().decode(bytes);
  }
}
