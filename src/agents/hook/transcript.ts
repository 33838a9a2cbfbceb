// What an agent's transcript says of its present turn: all that happened since a person last wrote.

import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { isTree, jsonOf, type Tree } from '../../kit/json.js';
import { MB } from '../../kit/text-input.js';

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

// Reads an agent's transcript from its end, so that a long session costs no more than its last turn.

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
function entriesOf(path: string): Entries {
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

// The tool calls in a transcript's entries, in the formats of Claude Code, Codex, Gemini CLI and Cursor.

/** `unknown` is a call that still runs, or any call of Cursor, which keeps no results. */
export type Ending = 'succeeded' | 'failed' | 'denied' | 'unknown';

export interface ToolCall {
  tool: string;
  /** A line for the shell, or a program and its arguments. Undefined for other tools. */
  command: string | string[] | undefined;
  at: number | undefined;
  ending: Ending;
}

const SHELL_TOOL = /bash|shell|terminal|exec/i;
const EXIT_CODE = /^(?:Error: )?(?:Exit code:?|Process exited with code) (-?\d+)/im;
const DENIAL = /^(?:[\w ]{0,40} (?:rejected|aborted|denied|cancell?ed)\b|rejected|aborted)/i;

const timeOf = (entry: Tree): number | undefined => Date.parse(String(entry.timestamp ?? entry.startTime)) || undefined;
export const messageOf = (entry: Tree): Tree => [entry.message, entry.payload].find(isTree) ?? entry;
const treesIn = (value: unknown): Tree[] => (Array.isArray(value) ? value.filter(isTree) : []);

const textIn = (content: unknown): string =>
  typeof content === 'string'
    ? content
    : treesIn(content)
        .flatMap(({ type = 'text', text }) => (/text$/.test(String(type)) && typeof text === 'string' ? text : []))
        .join('\n');

function commandOf(tool: string, given: unknown): ToolCall['command'] {
  if (!SHELL_TOOL.test(tool)) return undefined;
  const input = typeof given === 'string' ? jsonOf(given) : given;
  const command = isTree(input) ? (input.command ?? input.cmd) : undefined;
  if (Array.isArray(command)) return command.map(String);
  return typeof command === 'string' ? command : undefined;
}

const endingOfCode = (code: unknown): Ending => (Number(code) === 0 ? 'succeeded' : 'failed');

function claudeEnding({ is_error, content }: Tree): Ending {
  if (is_error !== true) return 'succeeded';
  const text = textIn(content);
  if (/timed out/i.test(text)) return 'unknown';
  return EXIT_CODE.test(text) ? 'failed' : 'denied';
}

function codexEnding({ output }: Tree): Ending {
  const text = textIn(isTree(output) ? output.content : output);
  const wrapped = jsonOf(text);
  // What the command itself printed comes after "Output:".
  const [header = ''] = text.split(/^Output:/m);
  const code = isTree(wrapped) && isTree(wrapped.metadata) ? wrapped.metadata.exit_code : EXIT_CODE.exec(header)?.[1];
  if (code !== undefined) return endingOfCode(code);
  return DENIAL.test(text) ? 'denied' : 'unknown';
}

function geminiEnding({ status, result }: Tree): Ending {
  if (status === 'cancelled') return 'denied';
  if (status === 'error') return 'failed';
  const codes = [...JSON.stringify(result ?? '').matchAll(/(?:\\n|")Exit Code: (-?\d+)/g)];
  return status === 'success' ? endingOfCode(codes.at(-1)?.[1] ?? 0) : 'unknown';
}

/** `entries` are oldest first, and so are the calls. */
function toolCallsIn(entries: Tree[]): ToolCall[] {
  const calls = new Map<unknown, ToolCall>();
  const end = (id: unknown, ending: Ending): void => {
    const call = calls.get(id);
    if (call) call.ending = ending;
  };
  for (const entry of entries) {
    const begin = (id: unknown, name: unknown, input: unknown, ending: Ending = 'unknown'): void => {
      const tool = String(name);
      calls.set(id ?? Symbol(), { tool, command: commandOf(tool, input), at: timeOf(entry), ending });
    };
    const message = messageOf(entry);
    for (const part of treesIn(message.content)) {
      if (part.type === 'tool_use') begin(part.id, part.name, part.input);
      if (part.type === 'tool_result') end(part.tool_use_id, claudeEnding(part));
    }
    if (message.type === 'function_call') begin(message.call_id, message.name, message.arguments);
    if (message.type === 'local_shell_call') begin(message.call_id, 'shell', message.action);
    if (message.type === 'function_call_output') end(message.call_id, codexEnding(message));
    for (const call of treesIn(entry.toolCalls)) begin(call.id, call.name, call.args, geminiEnding(call));
  }
  return [...calls.values()];
}
