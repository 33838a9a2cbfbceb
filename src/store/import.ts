// Brings runs from CI, or from another checkout, into a ledger. A run is checked before it is copied.
import type { KeyObject } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, statSync } from 'node:fs';
import { copyFile, mkdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { decide } from '../core/decide.js';
import type { ProofDocument } from '../core/document.js';
import { MINUTE_MS } from '../core/numbers.js';
import { messageOf, UsageError } from '../kit/usage-error.js';
import { attachmentsOf, signatureProblem } from './attestation.js';
import { ATTESTATION, DEFAULT_OUT, documentName, EVIDENCE, GAP_REPORT, OBSERVATIONS } from './layout.js';
import { appendEntry, entryOfRun } from './ledger.js';
import { isOfOtherRelease, readObservations, type StoredObservations } from './observation-log.js';
import { documentFileOf, observationsBeside, readDocument } from './stored-run.js';

const ATTACHMENT = /^attachments\/\w[\w.-]*\/[^/\\]+$/;

export interface WholeRun {
  file: string;
  document: ProofDocument;
  stored: StoredObservations;
}

/**
 * Throws unless the observations are the document's, and `key` signed both. The verdict of another release is taken as it
 * stands: its failure must supersede a pass, and the gate judges its pass again.
 */
export async function readWholeRun(file: string, key?: KeyObject): Promise<WholeRun> {
  const document = await readDocument(file);
  const problem = key && (await signatureProblem({ data: document, file, criteria: document.criteria }, key));
  if (problem) throw new UsageError(`${file}: ${problem}`);
  const stored = await readObservations(observationsBeside(file));
  const isSame =
    (['service', 'env', 'release'] as const).every((name) => stored.policy[name] === document[name]) &&
    Math.floor(stored.endedAt) === Date.parse(document.ran_at) &&
    (isOfOtherRelease(stored) ||
      decide(stored.policy, stored.observations, stored.endedAt).outcome === document.outcome);
  if (!isSame) throw new UsageError(`${file} does not match the observations beside it`);
  return { file, document, stored };
}

/** Copies the run's attachments, and those of `names` that it has. Links are left behind. */
export async function copyFiles(
  { file, document }: Omit<WholeRun, 'stored'>,
  folder: string,
  names: string[] = [],
): Promise<void> {
  const attachments = attachmentsOf(document.criteria).flatMap(([name]) => (ATTACHMENT.test(name) ? name : []));
  for (const name of [...attachments, ...names]) {
    const [from, to] = [join(dirname(file), name), join(folder, name)];
    if (resolve(from) === resolve(to) || !lstatSync(from, { throwIfNoEntry: false })?.isFile()) continue;
    await mkdir(dirname(to), { recursive: true });
    await copyFile(from, to);
  }
}

const RUN_NAME = /^\w[\w-]{0,199}$/;

export interface Imported {
  run: string;
  document: ProofDocument;
  /** False if the ledger had it already. */
  isNew: boolean;
}

const isRun = (folder: string): boolean => [EVIDENCE, GAP_REPORT].some((name) => existsSync(join(folder, name)));

function runFoldersIn(folder: string): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new UsageError(`${folder} is no folder`);
  if (isRun(folder)) return [folder];
  const parents = [folder, join(folder, DEFAULT_OUT)].filter((one) => existsSync(one));
  const runs = parents
    .flatMap((parent) =>
      readdirSync(parent)
        .sort()
        .map((name) => join(parent, name)),
    )
    .filter(isRun);
  if (runs.length === 0) throw new UsageError(`${folder} holds no run: there is no ${EVIDENCE} or ${GAP_REPORT} in it`);
  return runs;
}

async function check(folder: string, out: string, key?: KeyObject): Promise<Imported & Omit<WholeRun, 'stored'>> {
  const { file, document } = await readWholeRun(documentFileOf(folder), key);
  const run = document.run ?? basename(resolve(dirname(file)));
  if (!RUN_NAME.test(run)) throw new UsageError(`${file} has no usable name for its run`);
  if (
    basename(file) !== documentName(document.outcome) ||
    ![file, observationsBeside(file)].every((one) => lstatSync(one).isFile())
  )
    throw new UsageError(`${folder} must have ${documentName(document.outcome)} and ${OBSERVATIONS} as plain files`);
  // It would supersede every run until then.
  if (Date.parse(document.ran_at) > Date.now() + MINUTE_MS)
    throw new UsageError(`${file} is dated ${document.ran_at}, which is in the future. Check both clocks`);
  if (isRun(join(out, run)) && !isDeepStrictEqual(await readDocument(documentFileOf(join(out, run))), document))
    throw new UsageError(`${out} already has another run named ${run}`);
  return { file, document, run, isNew: !(await entryOfRun(out, run)) };
}

/** `folder` is a run's, or holds several. If one of them is refused, none is imported. */
export async function importRuns(folder: string, out: string, key?: KeyObject): Promise<Imported[]> {
  const runs = new Map<string, Awaited<ReturnType<typeof check>>>();
  for (const one of runFoldersIn(folder)) {
    const checked = await check(one, out, key);
    if (!runs.has(checked.run)) runs.set(checked.run, checked);
  }
  try {
    for (const one of runs.values()) {
      const target = join(out, one.run);
      await copyFiles(one, target, [OBSERVATIONS, ATTESTATION, basename(one.file)]);
      if (one.isNew) await appendEntry(out, one.document, one.run);
    }
  } catch (error) {
    throw new UsageError(`cannot write to ${out} (--out): ${messageOf(error)}`);
  }
  return [...runs.values()];
}
