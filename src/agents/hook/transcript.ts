// What an agent's transcript says of when its work began. Only the two ends of the file are read.
import { open } from 'node:fs/promises';
import { isTree, jsonOf, type Tree } from '../../kit/json.js';

const HEAD_BYTES = 256 * 1024;
const TAIL_BYTES = 8 * 1024 * 1024;

export interface Transcript {
  sessionStart?: number;
  /** When a person last wrote. */
  turnStart?: number;
  lastMessage?: string;
}

const timeOf = (entry: Tree | undefined): number | undefined =>
  Date.parse(String(entry?.timestamp ?? entry?.startTime)) || undefined;
const messageOf = (entry: Tree): Tree => [entry.message, entry.payload].find(isTree) ?? entry;
const partsOf = ({ content }: Tree): Tree[] =>
  Array.isArray(content) ? content.filter(isTree) : [{ type: 'text', text: content }];
const textOf = (entry: Tree): string =>
  partsOf(messageOf(entry))
    .flatMap(({ type, text }) => (/text$/.test(String(type)) && typeof text === 'string' ? text : []))
    .join('\n');
const roleOf = (entry: Tree): unknown => messageOf(entry).role ?? entry.role ?? entry.type;

/** Tool results and the notices of background tasks are filed under the user's role too. */
const isPrompt = (entry: Tree): boolean =>
  roleOf(entry) === 'user' &&
  !entry.isMeta &&
  !entry.isCompactSummary &&
  /^(?!<|Stop hook feedback)./.test(textOf(entry).trim());

/** A transcript that cannot be read says nothing. */
export async function readTranscript(path: unknown): Promise<Transcript> {
  const file = typeof path === 'string' ? await open(path).catch(() => null) : null;
  if (!file) return {};
  try {
    const { size } = await file.stat();
    const entries = async (position: number, length: number): Promise<Tree[]> => {
      const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(size, length)), { position });
      return buffer.toString('utf8', 0, bytesRead).split('\n').map(jsonOf).filter(isTree);
    };
    const [head, tail] = [await entries(0, HEAD_BYTES), await entries(Math.max(0, size - TAIL_BYTES), TAIL_BYTES)];
    const answer = tail.findLast((entry) => roleOf(entry) === 'assistant' && textOf(entry) !== '');
    return {
      sessionStart: timeOf(head.find(timeOf)),
      turnStart: timeOf(tail.findLast(isPrompt)),
      lastMessage: answer && textOf(answer),
    };
  } catch {
    return {};
  } finally {
    await file.close();
  }
}
