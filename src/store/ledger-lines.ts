// Reads the ledger's lines as text. Parsing is what costs, so a line is parsed only when a reader gets to it.
import { createReadStream, existsSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { text as textOf } from 'node:stream/consumers';
import { jsonOf } from '../kit/json.js';
import { MB, unreadable } from '../kit/text-input.js';

const BLOCK_BYTES = MB;
const NEWLINE = 0x0a;
const RAN_AT = /"ran_at": ?"([^"]*)"/;

/** Whole lines, about a megabyte at a time. Each block is overwritten by the next. */
async function* blocksOf(file: string): AsyncGenerator<Buffer> {
  if (!existsSync(file)) return;
  const ledger = await open(file).catch((error) => Promise.reject(unreadable(file, error)));
  try {
    const space = Buffer.allocUnsafe(BLOCK_BYTES);
    for (let start = 0, isLast = false; !isLast; ) {
      const { bytesRead } = await ledger
        .read(space, 0, BLOCK_BYTES, start)
        .catch((error) => Promise.reject(unreadable(file, error)));
      isLast = bytesRead < BLOCK_BYTES;
      const length = isLast ? bytesRead : space.lastIndexOf(NEWLINE) + 1;
      if (length === 0 && !isLast) throw unreadable(file, new Error('a line is over the limit of 1 MB'));
      yield space.subarray(0, length);
      start += length;
    }
  } finally {
    await ledger.close();
  }
}

// Latin-1 copies bytes as they are, which is several times faster than decoding UTF-8.
const decoded = (bytes: string): string => Buffer.from(bytes, 'latin1').toString();
const encoded = (text: string): string => Buffer.from(text).toString('latin1');

/**
 * The lines that have every one of `hints`, parsed, by `ran_at` from the newest back. Of two with one time, the later
 * line comes first. The search goes by the first hint, so that should be the rarest.
 */
export async function* linesNewestFirst(file: string, [hint = '{', ...more]: string[]): AsyncGenerator<unknown> {
  const [wanted, alsoWanted] = [encoded(hint), more.map(encoded)];
  const lines: { at: number; bytes: string }[] = [];
  for await (const block of blocksOf(file)) {
    const text = block.includes(hint) ? block.toString('latin1') : '';
    for (let hit = text.indexOf(wanted); hit >= 0; ) {
      const newline = text.indexOf('\n', hit);
      const end = newline < 0 ? text.length : newline;
      const bytes = text.slice(text.lastIndexOf('\n', hit) + 1, end);
      if (alsoWanted.every((part) => bytes.includes(part)))
        lines.push({ at: Date.parse(RAN_AT.exec(bytes)?.[1] ?? '') || 0, bytes });
      hit = text.indexOf(wanted, end + 1);
    }
  }
  for (const { bytes } of lines.sort((a, b) => a.at - b.at).reverse()) yield jsonOf(decoded(bytes).trim());
}

/** The whole lines in the file's last `bytes`, parsed. It costs the same however long the ledger is. */
export async function lastLines(file: string, bytes: number): Promise<unknown[]> {
  if (!existsSync(file)) return [];
  const start = Math.max(0, statSync(file).size - bytes);
  const tail = await textOf(createReadStream(file, { start })).catch((error) =>
    Promise.reject(unreadable(file, error)),
  );
  return tail
    .split('\n')
    .slice(start > 0 ? 1 : 0)
    .map((line) => jsonOf(line.trim()));
}

/** Each text that the first group of a global `pattern` finds, once. */
export async function distinctIn(file: string, pattern: RegExp): Promise<string[]> {
  const found = new Set<string>();
  for await (const block of blocksOf(file))
    for (const [, value = ''] of block.toString('latin1').matchAll(pattern)) found.add(value);
  return [...found].map(decoded);
}
