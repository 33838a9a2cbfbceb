// Whether a record, and the files of its run, are as they were signed.
import type { KeyObject } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Criterion } from '../core/document.js';
import { openBundle, sha256Of } from './attestation.js';
import { ATTESTATION, OBSERVATIONS } from './layout.js';
import { readJson } from './stored-run.js';

export interface Signed {
  /** The document as it was read, and its file if it has one. */
  data: unknown;
  file?: string;
  criteria: Pick<Criterion, 'evidence'>[];
  /** Signatures that came with it. The default is the one beside its file. */
  bundles?: unknown[];
}

/** The attachments that a record names, each with its hash. */
export const attachmentsOf = (criteria: Signed['criteria']): [name: string, sha256: string][] =>
  criteria
    .flatMap(({ evidence }) => (Array.isArray(evidence.attachments) ? evidence.attachments : []))
    .map((one) => [String(one?.file), String(one?.sha256)]);

/** Undefined if the signature holds. */
export async function signatureProblem(
  { data, file, criteria, bundles }: Signed,
  key: KeyObject,
): Promise<string | undefined> {
  const beside = file && join(dirname(file), ATTESTATION);
  const offered = bundles ?? (beside && existsSync(beside) ? [await readJson(beside)] : []);
  if (offered.length === 0) return `the record is not signed: no ${ATTESTATION} came with it`;
  const statements = offered.flatMap((bundle) => openBundle(bundle, key) ?? []);
  if (statements.length === 0) return 'the signature is not by this key';
  const statement = statements.find(({ predicate }) => isDeepStrictEqual(predicate, data));
  if (!statement) return 'the record is not the one that was signed';
  if (!file) return undefined;
  const signed = statement.subject.map(({ name, digest }): [string, string] => [
    name === OBSERVATIONS ? name : basename(file),
    digest.sha256,
  ]);
  for (const [name, sha256] of [...signed, ...attachmentsOf(criteria)]) {
    const found = await sha256Of(join(dirname(file), name)).catch(() => null);
    if (found !== sha256) return `${name} ${found === null ? 'is missing' : 'has changed since it was signed'}`;
  }
  return undefined;
}
