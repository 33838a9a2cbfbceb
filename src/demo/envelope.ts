// Splits the body of an SDK's request into the items of its envelope.
import { brotliDecompressSync, gunzipSync, inflateSync } from 'node:zlib';

export interface EnvelopeItem {
  type: string;
  /** Not parsed, since an attachment is no JSON. */
  payload: Buffer;
}

const DECODERS = new Map<string | undefined, (body: Buffer) => Buffer>([
  ['gzip', gunzipSync],
  ['deflate', inflateSync],
  ['br', brotliDecompressSync],
]);

/** After the envelope's own header, each item is a header line and a payload: `length` bytes, or else one line. */
export function itemsOf(body: Buffer, encoding: string | undefined): EnvelopeItem[] {
  const bytes = DECODERS.get(encoding)?.(body) ?? body;
  let position = 0;
  const take = (length?: number): Buffer => {
    const newline = bytes.indexOf('\n', position);
    const end = length === undefined ? (newline < 0 ? bytes.length : newline) : position + length;
    const taken = bytes.subarray(position, end);
    position = end + 1;
    return taken;
  };
  take();
  const items: EnvelopeItem[] = [];
  while (position < bytes.length) {
    const header = String(take()).trim();
    if (!header) continue;
    const { type, length } = JSON.parse(header);
    items.push({ type, payload: take(length > 0 ? length : undefined) });
  }
  return items;
}
