// Whether the ledger backs a claim about production, or a deploy to it. The strict gate decides.
import { join } from 'node:path';
import type { Target } from '../gate/claim-subjects.js';
import { DEFAULT_MAX_AGE_MS, type GateLine } from '../gate/demands.js';
import { findRecord } from '../gate/find.js';
import { gate, type Ruling, rulingOf } from '../gate/gate.js';
import type { GateRecord } from '../gate/record.js';
import { strictDemands } from '../gate/strict-demands.js';
import type { Objection } from './advice.js';
import type { Deploy } from './deploys.js';
import { entryFor } from './entries.js';
import { explain } from './refusals.js';
import type { Subjects } from './subjects.js';
import type { Turn } from './transcript.js';
import type { Workplace } from './workplace.js';

/** `prodproof answer` keeps its run's time, and a person's answer always comes a turn after the question. */
const wasAnsweredIn = ({ start = Infinity }: Turn, record: GateRecord | undefined): boolean =>
  record?.own?.criteria.some(({ evidence }) => Date.parse(String(evidence.answered_at)) >= start) ?? false;

/** Of several services, any one may have a route. */
function sharingRoutes(ruling: Ruling, all: Ruling[]): Ruling {
  const routeOf = ({ id, text }: GateLine): string | undefined => (id === 'route' ? text.split(' ')[0] : undefined);
  const lines = all.flatMap((one) => one.lines);
  const shown = new Set(lines.flatMap((line) => (line.mark === 'OK' && routeOf(line)) || []));
  return rulingOf(
    ruling.lines.filter((line) => !shown.has(routeOf(line) ?? '')),
    ruling.record,
  );
}

/** Null if each target has a record that the strict gate accepts. */
export async function objectionToProduction(
  { targets, routes }: Subjects,
  turn: Turn,
  deploy: Deploy | null,
  place: Workplace,
): Promise<Objection | null> {
  const { out } = place;
  const now = Date.now();
  const strict = await strictDemands(place.folder, place.named);
  // The gate gets the claim in our words, since the message may also speak of staging, or of what does not work.
  const claim = `${routes.join(' and ') || 'it'} works in prod`;
  const demands = { now, claim, maxAgeMs: DEFAULT_MAX_AGE_MS, env: 'prod', out, ...place.allowed, ...strict };
  // A named release may have been verified earlier in the session. An unnamed one could be a newer deploy.
  const sinceOf = (isNamed: boolean): number | undefined =>
    deploy?.at ?? (isNamed ? turn.sessionStart : (turn.start ?? turn.sessionStart));
  const isDeployUnchecked = deploy !== null && deploy.at === undefined && !deploy.isFollowedUp;

  const judged = new Map<string, Ruling>();
  const rule = async (target: Target): Promise<Ruling | undefined> => {
    const isNamed = target.release !== undefined;
    const entry = await entryFor(out, target, Math.max(sinceOf(isNamed) ?? 0, now - DEFAULT_MAX_AGE_MS));
    if (!entry || isDeployUnchecked) return undefined;
    if (judged.has(entry.run)) return judged.get(entry.run);
    const finding = findRecord({ record: join(out, entry.document), out });
    const since = sinceOf(isNamed || wasAnsweredIn(turn, await finding.catch(() => undefined)));
    judged.set(entry.run, await gate(finding, { ...demands, since, release: isNamed ? entry.release : undefined }));
    return judged.get(entry.run);
  };

  const claimToVerify = routes.length > 0 ? claim : undefined;
  // Releases come first among the targets, so a service whose release is named as well shares that ruling.
  const rulings: Ruling[] = [];
  for (const target of targets) {
    const ruling = await rule(target);
    if (!ruling) return explain(undefined, target, place, claimToVerify);
    rulings.push(ruling);
  }
  const shared = rulings.map((one) => sharingRoutes(one, [...judged.values()]));
  const refused = shared.findIndex(({ accepted }) => !accepted);
  return refused < 0 ? null : explain(shared[refused], targets[refused] ?? {}, place, claimToVerify);
}
