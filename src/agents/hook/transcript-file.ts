// Reads an agent's transcript from its end, so that a long session costs no more than its last turn.
import { open } from 'node:fs/promises';
import { isTree, jsonOf, type Tree } from '../../kit/json.js';
import { MB } from '../../kit/text-input.js';

const HEAD_BYTES = 256 * 1024;
const TAIL_BYTES = 16 * MB;
const NEWLINE = 0x0a;

export interface Entries {
  oldestFirst: Iterable<Tree>;
  newestFirst: Iterable<Tree>;
}

function* linesForwards(bytes: Buffer): Generator<Tree> {
  for (const line of bytes.toString().split('\n')) yield* [jsonOf(line.trim())].filter(isTree);
}

function* linesBackwards(bytes: Buffer): Generator<Tree> {
  for (let end = bytes.length; end > 0; ) {
    const before = bytes.lastIndexOf(NEWLINE, end - 1);
    yield* [jsonOf(bytes.toString('utf8', before + 1, end).trim())].filter(isTree);
    end = before;
  }
}

/** Rejects if the file cannot be read. */
export async function entriesOf(path: string): Promise<Entries> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const read = async (position: number, length: number): Promise<Buffer> => {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(Math.min(size, length)), { position });
      return buffer.subarray(0, bytesRead);
    };
    const tail = await read(Math.max(0, size - TAIL_BYTES), TAIL_BYTES);
    // Gemini CLI may keep the session as one JSON object.
    const session = path.endsWith('.json') ? jsonOf(tail.toString()) : undefined;
    if (isTree(session) && Array.isArray(session.messages)) {
      const messages = session.messages.filter(isTree);
      return { oldestFirst: [session, ...messages], newestFirst: messages.toReversed() };
    }
    return { oldestFirst: linesForwards(await read(0, HEAD_BYTES)), newestFirst: linesBackwards(tail) };
  } finally {
    await file.close();
  }
}
