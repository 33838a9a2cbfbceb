// A run that a full disk kept out of the ledger leaves an empty file beside it, so that no older pass counts as the latest.
import { createHash } from 'node:crypto';
import { rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { canonicalEnv } from '../core/environments.js';
import { UNRECORDED } from './layout.js';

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
export const clearUnrecorded = (out: string, subject: Subject): Promise<void> =>
  rm(markerOf(out, subject), { force: true });

/** When the newest run of this service ended, if it is missing from the ledger. */
export async function unrecordedAt(out: string, subject: Subject): Promise<number | undefined> {
  return (await stat(markerOf(out, subject)).catch(() => undefined))?.mtimeMs;
}
