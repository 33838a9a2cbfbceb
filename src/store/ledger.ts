// The ledger: one line for each run, in the order in which they ended.
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import type { ProofDocument } from '../core/document.js';
import { documentName, LEDGER } from './layout.js';

export interface LedgerEntry
  extends Pick<ProofDocument, 'schema' | 'ran_at' | 'service' | 'env' | 'release' | 'outcome' | 'result' | 'commit'> {
  run: string;
  /** The document's path, from the ledger's folder. */
  document: string;
  /** The criteria that fell short. */
  gaps: string[];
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
  };
  const ledger = await open(join(out, LEDGER), 'a+');
  try {
    const { size } = await ledger.stat();
    // A line that a crash cut short must not swallow this one.
    const torn = size > 0 && (await ledger.read(Buffer.alloc(1), 0, 1, size - 1)).buffer[0] !== 0x0a;
    await ledger.write(`${torn ? '\n' : ''}${JSON.stringify(entry)}\n`);
    await ledger.datasync();
  } finally {
    await ledger.close();
  }
}
