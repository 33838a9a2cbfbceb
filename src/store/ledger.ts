// The ledger: one line for each run, in any order, so that ledgers can be merged.

import { createHash } from 'node:crypto';
import { createReadStream, existsSync, statSync } from 'node:fs';
import { open, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { type ProofDocument, wasOnlyCutShort } from '../core/document.js';
import { canonicalEnv } from '../core/environments.js';
import { isTree, jsonOf } from '../kit/json.js';
import { MB, unreadable } from '../kit/text-input.js';
import { documentName, LEDGER, UNRECORDED } from './layout.js';

const NEWLINE = 0x0a;
const MOST_FAILURES = 20;
/** A line is seldom a third as long. */
const LONG_LINE_BYTES = 1024;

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
  // An imported run may be older than the one that is missing.
  if (((await unrecordedAt(out, document)) ?? Infinity) <= Date.parse(ran_at)) await clearUnrecorded(out, document);
}

export interface Search {
  /** Text that a line must have. Lines without it are passed over unparsed, which keeps a long ledger cheap. */
  hint?: string | string[];
  keep?(entry: LedgerEntry): boolean;
}

/** The entries by `ran_at`, from the newest back. A line that a crash tore is passed over, as its run never reported. */
export async function* entriesNewestFirst(
  out: string,
  { hint = [], keep = () => true }: Search = {},
): AsyncGenerator<LedgerEntry> {
  for await (const entry of linesNewestFirst(join(out, LEDGER), [hint].flat()))
    if (isLedgerEntry(entry) && keep(entry)) yield entry;
}

/** The entries that were added last, newest first. Only the end of the ledger is read. */
export async function lastEntries(out: string, most: number): Promise<LedgerEntry[]> {
  const entries = (await lastLines(join(out, LEDGER), most * LONG_LINE_BYTES)).filter(isLedgerEntry).slice(-most);
  return entries.sort((a, b) => Date.parse(a.ran_at) - Date.parse(b.ran_at)).reverse();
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

/** The failed runs of a release of one service in one environment, newest first. */
export async function failuresOf(
  out: string,
  { service, env, release }: Pick<LedgerEntry, 'service' | 'env' | 'release'>,
): Promise<Pick<LedgerEntry, 'run' | 'ran_at' | 'gaps'>[]> {
  const keep = (entry: LedgerEntry): boolean =>
    entry.outcome === 'failed' && entry.service === service && canonicalEnv(entry.env) === canonicalEnv(env);
  const hint = [hintOf('outcome', 'failed'), hintOf('release', release)];
  const failures = [];
  for await (const { run, ran_at, gaps } of entriesNewestFirst(out, { hint, keep })) {
    failures.push({ run, ran_at, gaps: Array.isArray(gaps) ? gaps.map(String) : [] });
    if (failures.length === MOST_FAILURES) break;
  }
  return failures;
}

/** The services that have a run, other than the demo's. */
export const servicesIn = (out: string): Promise<string[]> =>
  distinctIn(join(out, LEDGER), /"service":"([^"]+)"(?!,"env":"demo")/g);

const isLedgerEntry = (value: unknown): value is LedgerEntry =>
  isTree(value) &&
  ['ran_at', 'service', 'env', 'release', 'outcome', 'run', 'document'].every((key) => typeof value[key] === 'string');

/** A field as it stands in a line. */
export const hintOf = (key: 'service' | 'release' | 'outcome', value: string): string =>
  `"${key}":${JSON.stringify(value)}`;

// Reads the ledger's lines as text. Parsing is what costs, so a line is parsed only when a reader gets to it.

const BLOCK_BYTES = MB;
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
async function* linesNewestFirst(file: string, [hint = '{', ...more]: string[]): AsyncGenerator<unknown> {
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
async function lastLines(file: string, bytes: number): Promise<unknown[]> {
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
async function distinctIn(file: string, pattern: RegExp): Promise<string[]> {
  const found = new Set<string>();
  for await (const block of blocksOf(file))
    for (const [, value = ''] of block.toString('latin1').matchAll(pattern)) found.add(value);
  return [...found].map(decoded);
}

// A run that a full disk kept out of the ledger leaves an empty file beside it, so that no older pass counts as the latest.

interface Subject {
  service: string;
  env: string;
}

function markerOf(out: string, { service, env }: Subject): string {
  const hash = createHash('sha256').update(JSON.stringify([service, canonicalEnv(env)]));
  return join(out, `${UNRECORDED}-${hash.digest('hex').slice(0, 16)}`);
}

/** `spare` is an empty file from the start of the run, since a full disk may refuse a new one and still allow a rename. */
export async function markUnrecorded(out: string, subject: Subject, spare: string): Promise<void> {
  const marker = markerOf(out, subject);
  await rename(spare, marker).catch(() => writeFile(marker, ''));
  await utimes(marker, new Date(), new Date());
}

/** For when a later run is in the ledger. */
const clearUnrecorded = (out: string, subject: Subject): Promise<void> => rm(markerOf(out, subject), { force: true });

/** When the newest run of this service ended, if it is missing from the ledger. */
export async function unrecordedAt(out: string, subject: Subject): Promise<number | undefined> {
  return (await stat(markerOf(out, subject)).catch(() => undefined))?.mtimeMs;
}
