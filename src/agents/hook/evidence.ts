// Whether the ledger backs a claim, and if not, what to tell the agent.
import { join } from 'node:path';
import { canonicalEnv } from '../../core/environments.js';
import { namesRelease } from '../../core/releases.js';
import { quote } from '../../core/words.js';
import { DEFAULT_OUT } from '../../store/layout.js';
import { type LedgerEntry, standingEntry } from '../../store/ledger.js';
import { DEFAULT_MAX_AGE_MS } from '../gate/demands.js';
import { findRecord } from '../gate/find.js';
import { gate } from '../gate/gate.js';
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
  synthetic: 'its record rests on synthetic traffic',
  latest: 'a later run has superseded its record',
  replay: 'its record does not match its observations',
  question: 'its record has an open question for a person',
};

async function newestInProd(out: string, release: string | undefined, now: number): Promise<LedgerEntry | undefined> {
  const isFresh = ({ ran_at }: LedgerEntry): boolean => Date.parse(ran_at) >= now - 2 * DEFAULT_MAX_AGE_MS;
  const isWanted = (entry: LedgerEntry): boolean =>
    canonicalEnv(entry.env) === 'prod' && (release === undefined || namesRelease(entry.release, release));
  const entry = await standingEntry(out, { keep: (one) => !isFresh(one) || isWanted(one) });
  return entry && isFresh(entry) ? entry : undefined;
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
  // Each name@version needs a record. A bare version may be anything's, so only the first is taken for the release.
  const named = releases.filter((name) => name.includes('@'));
  for (const release of named.length > 0 ? named : [releases[0]]) {
    const entry = await newestInProd(out, release, now).catch(() => undefined);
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
    const command = `prodproof verify --release ${release ?? '<the release that you deployed>'}${outFlag && outFlag !== DEFAULT_OUT ? ` --out ${quote(outFlag)}` : ''}`;
    return `Your message says that ${release ?? 'something'} works in production, but ${why}. Run \`${command}\` and report its outcome. If it does not end VERIFIED, or you cannot run it, say plainly that production is not verified, and what is missing.`;
  }
  return null;
}
