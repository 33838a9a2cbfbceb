// Whether the ledger backs a claim about production, or a deploy to it.
import { join } from 'node:path';
import { canonicalEnv } from '../../core/environments.js';
import { namesRelease } from '../../core/releases.js';
import { entriesNewestFirst, type LedgerEntry, standingEntry } from '../../store/ledger.js';
import { runsUnderWay } from '../../store/under-way.js';
import { DEFAULT_MAX_AGE_MS } from '../gate/demands.js';
import { findRecord } from '../gate/find.js';
import { gate, type Ruling } from '../gate/gate.js';
import { strictDemands } from '../gate/strict-demands.js';
import { type Objection, questionAdvice, verifyAdvice, waitAdvice } from './advice.js';
import type { Deploy } from './deploys.js';
import type { Subjects, Target } from './subjects.js';
import type { Turn } from './transcript.js';
import type { Workplace } from './workplace.js';

/** By the id of the gate's line that failed. */
const WHY: Record<string, string> = {
  record: 'its record cannot be read',
  time: 'its record is from before your present work, or over an hour old',
  result: 'its newest run did not verify',
  env: 'its record is not about production',
  loopback: 'its record was probed only on loopback',
  synthetic: 'its record rests on synthetic traffic',
  policy: 'its record was made under weaker settings than the committed config',
  service: 'the record is about another service',
  release: 'the record is about another release',
  route: 'its record shows no traffic or check on the route that you name',
  observations: "its record's observations are missing",
  retry: 'an earlier run of this release failed, and nothing was deployed since',
  checkout: 'its record is older than the last commit',
  checks: 'its record rests on a check that cannot fail',
  latest: 'a later run has superseded its record',
  replay: 'its record does not match its observations',
  signature: "its record is not signed with the hook's key",
  question: 'its record has an open question for a person',
};
const NO_RECORD = 'there is no fresh record of it';
const DO_NOT_RETRY =
  'Verifying the same deploy again will not help: report the failure, or deploy a fix and verify that.';

type Run = Pick<LedgerEntry, 'env' | 'service' | 'release'>;

const isAbout = (run: Run, { release, service }: Target): boolean =>
  canonicalEnv(run.env) === 'prod' &&
  (release === undefined || namesRelease(run.release, release)) &&
  (service ?? run.service) === run.service;

/** Where no service is named, the claim covers all that were verified since then, so one that fell short speaks first. */
async function entryFor(out: string, target: Target, since: number): Promise<LedgerEntry | undefined> {
  const standing = (wanted: Target): Promise<LedgerEntry | undefined> =>
    standingEntry(out, { keep: (entry) => isAbout(entry, wanted) });
  if (target.release ?? target.service) return standing(target);
  const seen = new Set<string>();
  for await (const { service, ran_at, outcome } of entriesNewestFirst(out, { keep: (entry) => isAbout(entry, {}) })) {
    if (Date.parse(ran_at) < since) break;
    const entry = outcome === 'verified' || seen.has(service) ? undefined : await standing({ service });
    if (entry && entry.outcome !== 'verified') return entry;
    seen.add(service);
  }
  return standing({});
}

function explain(ruling: Ruling | undefined, target: Target, place: Workplace, claim?: string): Objection {
  const underWay = runsUnderWay(place.out).findLast(
    ({ ticket }) => isAbout(ticket, target) && ticket.deadline > Date.now(),
  );
  if (underWay) return { target, why: 'its run has no verdict yet', next: `Run ${waitAdvice(place, underWay.run)}` };
  const failed = ruling?.lines.filter(({ mark }) => mark === 'FAIL').map(({ id }) => id) ?? [];
  const { question, outcome } = (failed.includes('time') ? undefined : ruling?.record?.fields) ?? {};
  if (question) return { target, why: 'its run is blocked until a person answers', next: questionAdvice(question) };
  if (outcome === 'failed') return { target, why: 'its newest run FAILED', next: DO_NOT_RETRY };
  const why = ruling ? (WHY[failed[0] ?? ''] ?? '`prodproof gate --strict` refuses its record') : NO_RECORD;
  return { target, why, next: failed[0] === 'retry' ? DO_NOT_RETRY : verifyAdvice(place, target.release, claim) };
}

/** Null if each target has a record that the strict gate accepts. */
export async function objectionToProduction(
  { targets, routes }: Subjects,
  turn: Turn,
  deploy: Deploy | null,
  place: Workplace,
): Promise<Objection | null> {
  const { out, allowLoopback } = place;
  const now = Date.now();
  const strict = await strictDemands(place.folder, place.named);
  const isDeployUnchecked = deploy !== null && deploy.at === undefined && !deploy.isFollowedUp;
  // A named release may have been verified earlier in the session. An unnamed one could be a newer deploy.
  const isNamed = targets.some(({ release }) => release);
  const since = deploy?.at ?? (isNamed ? turn.sessionStart : (turn.start ?? turn.sessionStart));
  const demands = { now, since, maxAgeMs: DEFAULT_MAX_AGE_MS, env: 'prod', allowLoopback, out, ...strict };

  // The gate gets the claim in our words, since the message may also name dependencies and former releases.
  const rule = async (target: Target, claim: string): Promise<Ruling | undefined> => {
    const entry = await entryFor(out, target, Math.max(since ?? 0, now - DEFAULT_MAX_AGE_MS));
    if (!entry || isDeployUnchecked) return undefined;
    const record = findRecord({ record: join(out, entry.document), out });
    return gate(record, { ...demands, claim, release: target.release && entry.release });
  };
  const claimOf = (paths: string[]): string => `${paths.join(' and ') || 'it'} works in prod`;
  const claimToVerify = routes.length > 0 ? claimOf(routes) : undefined;
  for (const target of targets) {
    const ruling = await rule(target, claimOf([]));
    if (!ruling?.accepted) return explain(ruling, target, place, claimToVerify);
  }
  // Of several services, any may have the route.
  for (const route of routes) {
    const rulings = await Promise.all(targets.map((target) => rule(target, claimOf([route]))));
    if (!rulings.some((ruling) => ruling?.accepted)) return explain(rulings[0], targets[0] ?? {}, place, claimToVerify);
  }
  return null;
}
