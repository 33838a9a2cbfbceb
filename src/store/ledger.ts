// The ledger: one line for each run, in any order, so that ledgers can be merged.

import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { type ProofDocument, wasOnlyCutShort } from '../core/document.js';
import { canonicalEnv } from '../core/environments.js';
import { isTree } from '../kit/json.js';
import { documentName, LEDGER } from './layout.js';
import { distinctIn, lastLines, linesNewestFirst } from './ledger-lines.js';
import { clearUnrecorded, unrecordedAt } from './unrecorded.js';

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
