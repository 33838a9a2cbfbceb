// The ledger: one line for each run, in the order in which they ended.
import { existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { type ProofDocument, wasOnlyCutShort } from '../core/document.js';
import { isTree, jsonOf } from '../kit/json.js';
import { MB, unreadable } from '../kit/text-input.js';
import { documentName, LEDGER } from './layout.js';
import { clearUnrecorded } from './unrecorded.js';

const BLOCK_BYTES = MB;
const NEWLINE = 0x0a;

export interface LedgerEntry
  extends Pick<ProofDocument, 'schema' | 'ran_at' | 'service' | 'env' | 'release' | 'outcome' | 'result' | 'commit'> {
  run: string;
  /** The document's path, from the ledger's folder. */
  document: string;
  /** The criteria that fell short. */
  gaps: string[];
  /** It was stopped before its verdict, and had seen nothing bad. */
  cut_short?: true;
}

/** One write to a file opened for appending, so that runs side by side lose nothing. */
export async function appendEntry(out: string, document: ProofDocument, run: string): Promise<void> {
  const { schema, ran_at, service, env, release, outcome, result, commit } = document;
  const gaps = document.criteria.filter(({ required, next }) => required && next).map(({ id }) => id);
  const entry: LedgerEntry = {
    schema,
    ran_at,
    service,
    env,
    release,
    outcome,
    result,
    commit,
    run,
    document: `${run}/${documentName(outcome)}`,
    gaps,
    ...(wasOnlyCutShort(document) && { cut_short: true }),
  };
  const ledger = await open(join(out, LEDGER), 'a+');
  try {
    const { size } = await ledger.stat();
    // A line that a crash cut short must not swallow this one.
    const torn = size > 0 && (await ledger.read(Buffer.alloc(1), 0, 1, size - 1)).buffer[0] !== NEWLINE;

    await ledger.appendFile(`${torn ? '\n' : ''}${JSON.stringify(entry)}\n`);
    await ledger.datasync();
  } finally {
    await ledger.close();
  }
  await clearUnrecorded(out, document);
}

export interface Search {
  /** Text that a line must have. Lines without it are passed over unparsed, which keeps a long ledger cheap. */
  hint?: string;
  keep?(entry: LedgerEntry): boolean;
}

/** The entries from the newest back. A line that a crash tore is passed over, as its run never reported. */
export async function* entriesNewestFirst(
  out: string,
  { hint = '{', keep = () => true }: Search = {},
): AsyncGenerator<LedgerEntry> {
  const file = join(out, LEDGER);
  if (!existsSync(file)) return;
  const ledger = await open(file).catch((error) => Promise.reject(unreadable(file, error)));
  try {
    const space = Buffer.allocUnsafe(BLOCK_BYTES);
    for (let end = (await ledger.stat()).size; end > 0; ) {
      const start = Math.max(0, end - BLOCK_BYTES);
      const { bytesRead } = await ledger
        .read(space, 0, end - start, start)
        .catch((error) => Promise.reject(unreadable(file, error)));
      const block = space.subarray(0, bytesRead);
      // The block's first line is cut, so the next block ends with it.
      const first = start === 0 ? 0 : block.indexOf(NEWLINE) + 1;
      if (start > 0 && (first === 0 || first === block.length))
        throw unreadable(file, new Error('a line is over the limit of 1 MB'));
      for (let hit = block.lastIndexOf(hint); hit >= first; ) {
        const [from, to] = [block.lastIndexOf(NEWLINE, hit) + 1, block.indexOf(NEWLINE, hit)];
        const entry = jsonOf(block.toString('utf8', from, to < 0 ? undefined : to).trim());
        if (isLedgerEntry(entry) && keep(entry)) yield entry;
        hit = from === 0 ? -1 : block.lastIndexOf(hint, from - 1);
      }
      end = start + first;
    }
  } finally {
    await ledger.close();
  }
}

export async function newestEntry(out: string, search?: Search): Promise<LedgerEntry | undefined> {
  for await (const entry of entriesNewestFirst(out, search)) return entry;
  return undefined;
}

export const entryOfRun = (out: string, run: string): Promise<LedgerEntry | undefined> =>
  newestEntry(out, { hint: `"run":${JSON.stringify(run)}` });

/** The newest entry, but for runs that were only cut short after a pass of their own release. */
export async function standingEntry(out: string, search?: Search): Promise<LedgerEntry | undefined> {
  let newest: LedgerEntry | undefined;
  for await (const entry of entriesNewestFirst(out, search)) {
    newest ??= entry;
    if (entry.service !== newest.service || entry.env !== newest.env) continue;
    if (entry.release !== newest.release) break;
    if (!entry.cut_short) return entry.outcome === 'verified' ? entry : newest;
  }
  return newest;
}

const isLedgerEntry = (value: unknown): value is LedgerEntry =>
  isTree(value) &&
  ['ran_at', 'service', 'env', 'release', 'outcome', 'run', 'document'].every((key) => typeof value[key] === 'string');

/** A field as it stands in a line. */
export const hintOf = (key: 'service' | 'release', value: string): string => `"${key}":${JSON.stringify(value)}`;
