// The observations behind a record.
import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { absorb, noFacts } from '../../core/facts/absorb.js';
import type { Facts } from '../../core/facts/state.js';
import { documentName } from '../../store/layout.js';
import { readObservations, type StoredObservations } from '../../store/observation-log.js';
import { observationsBeside, readJson } from '../../store/stored-run.js';
import type { GateRecord, OwnRecord } from './record.js';

export interface Observed extends StoredObservations {
  /** The folder that the run's own is in. */
  out: string;
  facts(): Facts;
}

/** For a copy of a record, as in a pull request: the very same document in the ledger's folder. */
async function originalOf({ data }: GateRecord, { run, outcome }: OwnRecord, out: string): Promise<string | undefined> {
  const file = join(out, basename(run ?? ''), documentName(outcome));
  return isDeepStrictEqual(await readJson(file).catch(() => undefined), data) ? file : undefined;
}

/** Undefined if it has none. Throws a `UsageError` if they cannot be read. */
export async function observedBy(record: GateRecord, own: OwnRecord, out: string): Promise<Observed | undefined> {
  const hasThem = (file: string | undefined): file is string =>
    file !== undefined && existsSync(observationsBeside(file));
  const file = hasThem(record.file) ? record.file : await originalOf(record, own, out);
  if (!hasThem(file)) return undefined;
  const stored = await readObservations(observationsBeside(file));
  let folded: Facts | undefined;
  const facts = (): Facts => {
    if (folded) return folded;
    folded = noFacts();
    for (const seen of stored.observations) absorb(stored.policy, folded, seen);
    return folded;
  };
  return { ...stored, out: resolve(file, '..', '..'), facts };
}

/** The caller's ledger, and the one that the record lies in. */
export const ledgersOf = ({ file }: GateRecord, out: string): string[] => [
  ...new Set([resolve(out), ...(file ? [resolve(file, '..', '..')] : [])]),
];
