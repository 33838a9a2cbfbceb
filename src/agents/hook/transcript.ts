// What an agent's transcript says of its present turn: all that happened since a person last wrote.
import type { Tree } from '../../kit/json.js';
import { messageOf, type ToolCall, textIn, timeOf, toolCallsIn } from './tool-calls.js';
import { type Entries, entriesOf } from './transcript-file.js';

/** Starts each block's text. Some agents file that text as the user's, and by this it is told from a person's. */
export const BLOCK_PREFIX = 'prodproof hook:';

export interface Turn {
  sessionStart?: number;
  start?: number;
  lastMessage?: string;
  calls: ToolCall[];
  /** The hook has already blocked in this turn. */
  wasBlocked: boolean;
}

const textOf = (entry: Tree): string => textIn(messageOf(entry).content).trim();
const roleOf = (entry: Tree): unknown => messageOf(entry).role ?? entry.role ?? entry.type;
const isAnswer = (entry: Tree): boolean =>
  ['assistant', 'gemini'].includes(String(roleOf(entry))) && textOf(entry) !== '';
const isOurBlock = (entry: Tree): boolean =>
  roleOf(entry) === 'user' && new RegExp(`(?:^|>|: )\\s*${BLOCK_PREFIX}`, 'm').test(textOf(entry));

/** Tool results and notices are filed under the user's role too, and the notices start with a tag. */
function isPrompt(entry: Tree): boolean {
  if (roleOf(entry) !== 'user' || entry.isMeta || entry.isCompactSummary || isOurBlock(entry)) return false;
  return /^(?!<|Stop hook feedback).|<user_query>|^<command-/.test(textOf(entry));
}

function firstTimeIn(entries: Iterable<Tree>): number | undefined {
  for (const entry of entries) if (timeOf(entry)) return timeOf(entry);
  return undefined;
}

function turnIn(entries: Entries): Turn {
  const newestFirst: Tree[] = [];
  let start: number | undefined;
  for (const entry of entries.newestFirst) {
    if (isPrompt(entry)) {
      start = timeOf(entry);
      break;
    }
    newestFirst.push(entry);
  }
  const answer = newestFirst.find(isAnswer);
  return {
    sessionStart: firstTimeIn(entries.oldestFirst),
    start,
    lastMessage: answer && textOf(answer),
    calls: toolCallsIn(newestFirst.toReversed()),
    wasBlocked: newestFirst.some(isOurBlock),
  };
}

/** Undefined if the transcript cannot be read. */
export function readTurn(path: string): Turn | undefined {
  try {
    return turnIn(entriesOf(path));
  } catch {
    return undefined;
  }
}
