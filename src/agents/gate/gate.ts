// Does this record carry this claim? The gate only reads.

import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { UsageError } from '../../kit/usage-error.js';
import { releaseName } from '../../kit/values.js';
import type { Result } from '../../run/verify.js';
import { appendEntry } from '../../store/ledger.js';
import { placeLines, questionLine, resultLine, subjectLines, syntheticLines, timeLine } from './content-lines.js';
import type { Demands } from './demands.js';
import { type GateRecord, parseRecord } from './record.js';
import { line, type Ruling, rulingOf } from './ruling.js';
import { storedLines } from './stored-lines.js';

/** A record that is missing or cannot be read is a refusal, never an error. */
export async function gate(finding: Promise<GateRecord>, demands: Demands): Promise<Ruling> {
  let record: GateRecord;
  try {
    record = await finding;
  } catch (error) {
    if (error instanceof UsageError) return rulingOf([line('record', false, error.message, { code: 'unreadable' })]);
    throw error;
  }
  const lines = [
    line(
      'record',
      true,
      `${record.origin} is a ${record.own ? `prodproof record of ${record.own.release}` : 'minimal record'}`,
    ),
    timeLine(record, demands),
    resultLine(record),
    ...placeLines(record, demands),
    ...subjectLines(record, demands),
    ...syntheticLines(record, demands),
    ...(await storedLines(record, demands)),
    questionLine(record),
  ];
  return rulingOf(lines, record);
}

// First-hand evidence: verify again under the supervisor's config. Of a record, only the release and the claim are used.

export type Verifier = (release: string, out: string) => Promise<Result>;

/** `given` is the record that someone handed in, if any. A run that neither is accepted nor failed is not kept, so it supersedes nothing. */
export async function rerun(
  given: Promise<GateRecord> | undefined,
  demands: Demands,
  verify: Verifier,
): Promise<Ruling> {
  const handed = given && (await gate(given, demands));
  if (handed && !handed.record) return handed;
  const release =
    demands.release ??
    handed?.record?.own?.release ??
    (handed?.record?.data as { release?: unknown } | undefined)?.release;
  const { data: name, error } = releaseName.safeParse(release);
  if (error)
    return rulingOf([line('record', false, 'the record names no release that could be verified. Pass --release')]);
  // The new run is first-hand and unsigned, so a key can only be about the record that was handed in.
  const signature = handed?.lines.filter(({ id, mark }) => id === 'signature' && mark !== 'n/a') ?? [];
  if (signature.some(({ mark }) => mark === 'FAIL')) return rulingOf(signature, handed?.record);

  const scratch = await mkdtemp(join(tmpdir(), 'prodproof-'));
  try {
    const { document, file, folder, storageProblem } = await verify(name, scratch);
    if (storageProblem)
      return rulingOf([line('record', false, `the new run is ${document.outcome}, but prodproof ${storageProblem}`)]);
    const fresh = Promise.resolve(parseRecord({ origin: 'the new run', file, data: document }));
    const { accepted, lines, record } = await gate(fresh, {
      ...demands,
      now: Date.now(),
      release: name,
      claim: demands.claim ?? handed?.record?.fields.claim,
      key: undefined,
      policy: undefined,
    });
    const kept = join(demands.out, basename(folder));
    const isKept = accepted || document.outcome === 'failed';
    if (isKept) {
      await cp(folder, kept, { recursive: true });
      await appendEntry(demands.out, document, basename(folder));
    }
    return rulingOf(
      [...lines, ...signature],
      record && { ...record, file: isKept ? join(kept, basename(file)) : undefined },
    );
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
