// Reads an agent's transcript from its end, so that a long session costs no more than its last turn.
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { isTree, jsonOf, type Tree } from '../../kit/json.js';
import { MB } from '../../kit/text-input.js';

const CHUNK_BYTES = 256 * 1024;
const TAIL_BYTES = 16 * MB;
const NEWLINE = 0x0a;

export interface Entries {
  oldestFirst: Iterable<Tree>;
  newestFirst: Iterable<Tree>;
}

function readPart(path: string, start: number, end: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const buffer = Buffer.allocUnsafe(end - start);
    return buffer.subarray(0, readSync(file, buffer, { position: start }));
  } finally {
    closeSync(file);
  }
}

const entriesIn = (line: string): Tree[] => [jsonOf(line.trim())].filter(isTree);

function* linesForwards(path: string, size: number): Generator<Tree> {
  for (const line of readPart(path, 0, Math.min(size, CHUNK_BYTES)).toString().split('\n')) yield* entriesIn(line);
}

function* linesBackwards(path: string, size: number): Generator<Tree> {
  const first = Math.max(0, size - TAIL_BYTES);
  // The end of a line whose start is in an earlier chunk.
  let rest: Buffer[] = [];
  for (let end = size; end > first; end -= CHUNK_BYTES) {
    let chunk = readPart(path, Math.max(first, end - CHUNK_BYTES), end);
    for (let at = chunk.lastIndexOf(NEWLINE); at >= 0; at = chunk.lastIndexOf(NEWLINE)) {
      yield* entriesIn(Buffer.concat([chunk.subarray(at + 1), ...rest]).toString());
      [chunk, rest] = [chunk.subarray(0, at), []];
    }
    rest.unshift(chunk);
  }
  yield* entriesIn(Buffer.concat(rest).toString());
}

/** Throws if the file cannot be read, also while its entries are gone through. */
export function entriesOf(path: string): Entries {
  const found = statSync(path);
  // Reading a pipe could wait for ever.
  if (!found.isFile()) throw new Error(`${path} is not a file`);
  // Gemini CLI may keep the session as one JSON object.
  const isWhole = path.endsWith('.json') && found.size <= TAIL_BYTES;
  const session = isWhole ? jsonOf(readPart(path, 0, found.size).toString()) : undefined;
  if (isTree(session) && Array.isArray(session.messages)) {
    const messages = session.messages.filter(isTree);
    return { oldestFirst: [session, ...messages], newestFirst: messages.toReversed() };
  }
  return { oldestFirst: linesForwards(path, found.size), newestFirst: linesBackwards(path, found.size) };
}
