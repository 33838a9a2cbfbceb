// A stored run that is about to be copied, checked first.
import type { KeyObject } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { copyFile, mkdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { ProofDocument } from '../core/document.js';
import { UsageError } from '../kit/usage-error.js';
import { readObservations, type StoredObservations } from './observation-log.js';
import { rejudge } from './rejudge.js';
import { attachmentsOf, signatureProblem } from './signed-run.js';
import { observationsBeside, readDocument } from './stored-run.js';

const ATTACHMENT = /^attachments\/\w[\w.-]*\/[^/\\]+$/;

export interface WholeRun {
  file: string;
  document: ProofDocument;
  stored: StoredObservations;
}

/** Throws unless the observations give the document's verdict, and `key` signed both. */
export async function readWholeRun(file: string, key?: KeyObject): Promise<WholeRun> {
  const document = await readDocument(file);
  const problem = key && (await signatureProblem({ data: document, file, criteria: document.criteria }, key));
  if (problem) throw new UsageError(`${file}: ${problem}`);
  const stored = await readObservations(observationsBeside(file));
  const isSame =
    (['service', 'env', 'release'] as const).every((name) => stored.policy[name] === document[name]) &&
    Math.floor(stored.endedAt) === Date.parse(document.ran_at) &&
    rejudge(stored).verdict.outcome === document.outcome;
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
