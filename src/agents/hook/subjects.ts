// What a message's claim is about. This picks the sentences, and the gate's own rules read the names in them.
import { join } from 'node:path';
import { routesIn } from '../../core/claimed-routes.js';
import { probedHosts } from '../gate/claim-lines.js';
import { type KnownNames, knownNames, type Target, targetsIn } from '../gate/claim-subjects.js';
import { entryFor, findRecord } from '../gate/find.js';
import type { Claim } from './claims.js';
import { ELSEWHERE, PRODUCTION } from './places.js';
import { clausesOf } from './sentences.js';
import { BAD_NEWS } from './vocabulary.js';
import type { Workplace } from './workplace.js';

export interface Subjects {
  /** Each needs a record. There is at least one. */
  targets: Target[];
  routes: string[];
}

const isClaiming = (clause: string): boolean =>
  !BAD_NEWS.test(clause) && (PRODUCTION.test(clause) || !ELSEWHERE.test(clause));
const claimingPartOf = (sentences: string[]): string =>
  sentences.map((sentence) => clausesOf(sentence).filter(isClaiming).join(', and ').replace(/ +/g, ' ')).join('\n');

/** In "Deployed shop@2.0.0. It works in prod", the release is in another sentence than the claim. */
export function targetsOf({ sentences, context }: Claim, known: KnownNames): Target[] {
  const claimed = targetsIn(claimingPartOf(sentences), known);
  if (claimed.some(({ release }) => release)) return claimed;
  const deployed = targetsIn(claimingPartOf(context), known).filter(({ release }) => release || claimed.length === 0);
  const targets = [...deployed, ...claimed];
  return targets.length > 0 ? targets : [{}];
}

export const routesOf = ({ sentences }: Claim, hosts: string[]): string[] => routesIn(claimingPartOf(sentences), hosts);

async function hostsOf(target: Target, out: string): Promise<string[]> {
  const entry = await entryFor(out, target);
  const own = entry && (await findRecord({ record: join(out, entry.document), out })).own;
  return own ? probedHosts(own) : [];
}

/** A ledger or record that cannot be read is reported when the claim is judged. */
export async function readSubjects(claim: Claim, { folder, out }: Workplace): Promise<Subjects> {
  const known = await knownNames(folder, out).catch(() => ({ services: [], releases: [] }));
  const targets = targetsOf(claim, known);
  const hasLink = claim.sentences.some((sentence) => sentence.includes('://'));
  const hosts = await Promise.all(hasLink ? targets.map((one) => hostsOf(one, out).catch(() => [])) : []);
  return { targets, routes: routesOf(claim, hosts.flat()) };
}
