// Docker's json-file driver and CRI runtimes wrap each line of a container's output, and split long ones.
import { isTree, jsonOf } from '../../kit/json.js';
import { MB } from '../../kit/text-input.js';

export interface Wrapped {
  runtime: 'Docker' | 'CRI';
  stream: string;
  at: number;
  text: string;
  /** The line goes on in the stream's next piece. */
  partial: boolean;
}

const CRI = /^(\d{4}-\S+) (stdout|stderr) ([PF])\S* ?/;

/** Undefined for a line that has no wrapper. */
export function unwrap(line: string): Wrapped | undefined {
  if (line.startsWith('{"log":')) {
    const entry = jsonOf(line);
    if (!isTree(entry) || typeof entry.log !== 'string' || typeof entry.stream !== 'string') return undefined;
    const partial = !entry.log.endsWith('\n');
    const text = partial ? entry.log : entry.log.slice(0, -1);
    return { runtime: 'Docker', stream: entry.stream, at: Date.parse(String(entry.time)), text, partial };
  }
  const [prefix, time = '', stream = '', tag] = (line[4] === '-' && CRI.exec(line)) || [];
  if (prefix === undefined) return undefined;
  return { runtime: 'CRI', stream, at: Date.parse(time), text: line.slice(prefix.length), partial: tag === 'P' };
}

/** Gives each whole line once its last piece is there. A line is cut after 1 MB. */
export function pieceJoiner(): (piece: Wrapped) => string | undefined {
  const begun = new Map<string, string>();
  return ({ stream, text, partial }) => {
    const before = begun.get(stream) ?? '';
    const joined = before.length > MB ? before : before + text;
    if (partial) begun.set(stream, joined);
    else begun.delete(stream);
    return partial ? undefined : joined;
  };
}
