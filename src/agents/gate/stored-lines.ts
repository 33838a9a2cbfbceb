// The lines that need more than the record: the ledger, the observations and the signature.
import type { KeyObject } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { canonicalEnv } from '../../core/environments.js';
import { iso } from '../../core/words.js';
import { UsageError } from '../../kit/usage-error.js';
import { openBundle, sha256Of } from '../../store/attestation.js';
import { ATTESTATION, OBSERVATIONS } from '../../store/layout.js';
import { entryOfRun, hintOf, standingEntry } from '../../store/ledger.js';
import { readObservations } from '../../store/observation-log.js';
import { rejudge } from '../../store/rejudge.js';
import { observationsBeside, readJson } from '../../store/stored-run.js';
import { unrecordedAt } from '../../store/unrecorded.js';
import { type Demands, type GateLine, line } from './demands.js';
import type { GateRecord, OwnRecord } from './record.js';

/** A file that cannot be read fails its line. */
async function attempt(id: string, judge: () => Promise<GateLine | GateLine[]>): Promise<GateLine | GateLine[]> {
  try {
    return await judge();
  } catch (error) {
    if (error instanceof UsageError) return line(id, false, error.message);
    throw error;
  }
}

async function latestLine({ file }: GateRecord, own: OwnRecord, out: string): Promise<GateLine> {
  const env = canonicalEnv(own.env);
  const hint = hintOf('service', own.service);
  for (const folder of new Set([resolve(out), ...(file ? [resolve(file, '..', '..')] : [])])) {
    const unrecorded = await unrecordedAt(folder, own);
    if (unrecorded !== undefined && unrecorded >= Date.parse(own.ran_at))
      return line(
        'latest',
        false,
        `a run that ended at ${iso(unrecorded)} could not be written to the ledger. Is the disk full?`,
      );
    const newest = await standingEntry(folder, { hint, keep: (entry) => canonicalEnv(entry.env) === env });
    // By the ledger's own order where it lists this run, so that editing ran_at cannot move a record past a later one.
    const listed = own.run && newest && newest.run !== own.run && (await entryOfRun(folder, own.run));
    if (newest && (listed || (newest.run !== own.run && Date.parse(newest.ran_at) > Date.parse(own.ran_at)))) {
      return line(
        'latest',
        false,
        `a later run supersedes it: ${newest.release} was ${newest.outcome} at ${newest.ran_at}`,
      );
    }
  }
  return line('latest', true, `no later run of ${own.service} in ${own.env} is in the ledger`);
}

async function replayLines(file: string, own: OwnRecord): Promise<GateLine[]> {
  const stored = await readObservations(observationsBeside(file));
  const { release, service } = stored.policy;
  if (release !== own.release || service !== own.service)
    return [line('replay', false, `its observations are of ${release} (${service})`)];
  const { verdict, newerRules } = rejudge(stored);
  return [
    line('replay', verdict.outcome === own.outcome, `its observations, judged again, give ${verdict.outcome}`),
    ...(newerRules ? [{ id: 'rules', mark: 'note', text: newerRules } as const] : []),
  ];
}

/** The attachments that a record names, each with the hash that it was signed with. */
function attachmentsOf({ criteria }: OwnRecord): [name: string, sha256: string][] {
  return criteria
    .flatMap(({ evidence }) => (Array.isArray(evidence.attachments) ? evidence.attachments : []))
    .map((one) => [one.file, one.sha256]);
}

async function signatureLine({ file, data, bundles }: GateRecord, own: OwnRecord, key: KeyObject): Promise<GateLine> {
  const beside = file && join(dirname(file), ATTESTATION);
  const offered = bundles ?? (beside && existsSync(beside) ? [await readJson(beside)] : []);
  if (offered.length === 0) return line('signature', false, `the record is not signed: no ${ATTESTATION} came with it`);
  const statements = offered.flatMap((bundle) => openBundle(bundle, key) ?? []);
  if (statements.length === 0) return line('signature', false, 'the signature is not by this key');
  const statement = statements.find(({ predicate }) => isDeepStrictEqual(predicate, data));
  if (!statement) return line('signature', false, 'the record is not the one that was signed');
  if (!file) return line('signature', true, 'the record is signed by this key');
  const signed = statement.subject.map(({ name, digest }): [string, string] => [
    name === OBSERVATIONS ? name : basename(file),
    digest.sha256,
  ]);
  for (const [name, sha256] of [...signed, ...attachmentsOf(own)]) {
    const found = await sha256Of(join(dirname(file), name)).catch(() => null);
    if (found !== sha256)
      return line('signature', false, `${name} ${found === null ? 'is missing' : 'has changed since it was signed'}`);
  }
  return line('signature', true, 'the record and its observations are signed by this key');
}

export async function storedLines(record: GateRecord, { out, key }: Demands): Promise<GateLine[]> {
  const { own, file } = record;
  if (!own) return [];
  const inItsFolder = file !== undefined && existsSync(observationsBeside(file));
  const lines = await Promise.all([
    attempt('latest', () => latestLine(record, own, out)),
    ...(inItsFolder ? [attempt('replay', () => replayLines(file, own))] : []),
    ...(key ? [attempt('signature', () => signatureLine(record, own, key))] : []),
  ]);
  return lines.flat();
}
