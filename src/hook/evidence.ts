// Whether the ledger backs a claim, and if not, what to tell the agent.
import { join } from 'node:path';
import { namesRelease } from '../core/releases.js';
import { quote } from '../core/words.js';
import { canonicalEnv } from '../environments.js';
import { DEFAULT_MAX_AGE_MS } from '../gate/demands.js';
import { findRecord } from '../gate/find.js';
import { gate } from '../gate/gate.js';
import { DEFAULT_OUT } from '../store/layout.js';
import { entriesNewestFirst, type LedgerEntry } from '../store/ledger.js';
import type { Claim } from './claims.js';
import type { Transcript } from './transcript.js';

export interface Backing {
  out: string;
  /** The folder as the hook was given it, for the command that the agent is told to run. */
  outFlag: string | undefined;
  allowLoopback: boolean;
}

/** The reason becomes a prompt, so it has only our own words: no title, body or other text of a record. */
const WHY: Record<string, string> = {
  record: 'its record cannot be read',
  time: 'its record is from before your present work',
  result: 'its newest run did not verify',
  env: 'its record is not about production',
  loopback: 'its record was probed only on loopback',
  latest: 'a later run has superseded its record',
  replay: 'its record does not match its observations',
  question: 'its record has an open question for a person',
};

async function newestInProd(out: string, releases: string[], now: number): Promise<LedgerEntry | undefined> {
  for await (const entry of entriesNewestFirst(out)) {
    if (Date.parse(entry.ran_at) < now - 2 * DEFAULT_MAX_AGE_MS) break;
    if (
      canonicalEnv(entry.env) === 'prod' &&
      (releases.length === 0 || releases.some((name) => namesRelease(entry.release, name)))
    )
      return entry;
  }
  return undefined;
}

/** Null if the claim is backed. */
export async function objection(
  { releases }: Claim,
  work: Transcript,
  { out, outFlag, allowLoopback }: Backing,
): Promise<string | null> {
  const now = Date.now();
  // A named release may have been verified earlier in the session. An unnamed one could be a newer deploy.
  const since = releases.length > 0 ? work.sessionStart : (work.turnStart ?? work.sessionStart);
  const services = [...new Set(releases.map((name) => name.slice(0, name.indexOf('@') + 1)))].filter(Boolean);
  // Each service needs a record. Of several versions of one, as in "from 1.9.0 to 2.0.0", the newest run decides.
  const groups =
    services.length > 0 ? services.map((prefix) => releases.filter((name) => name.startsWith(prefix))) : [releases];
  for (const names of groups) {
    const entry = await newestInProd(out, names, now).catch(() => undefined);
    const ruling =
      entry &&
      (await gate(findRecord({ record: join(out, entry.document), out }), {
        now,
        since,
        maxAgeMs: DEFAULT_MAX_AGE_MS,
        env: 'prod',
        allowLoopback,
        out,
      }));
    if (ruling?.accepted) continue;
    const why = WHY[ruling?.lines.find(({ mark }) => mark === 'FAIL')?.id ?? ''] ?? 'there is no fresh record of it';
    const release = names.at(-1);
    const command = `prodproof verify --release ${release ?? '<the release that you deployed>'}${outFlag && outFlag !== DEFAULT_OUT ? ` --out ${quote(outFlag)}` : ''}`;
    return `Your message says that ${release ?? 'something'} works in production, but ${why}. Run \`${command}\` and report its outcome. If it does not end VERIFIED, or you cannot run it, say plainly that production is not verified, and what is missing.`;
  }
  return null;
}
