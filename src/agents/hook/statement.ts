// What an agent's final message says, as far as the hook cares. It holds none of the message's text.
import { admitsNoProof, type Claim, claimsDone, findClaim } from './claims.js';
import type { Subjects } from './subjects.js';
import type { Workplace } from './workplace.js';

export interface Statement {
  /** What it says works in production. */
  claimed: Subjects | null;
  saysDone: boolean;
  admitsNoProof: boolean;
}

async function subjectsIn(claim: Claim, place: Workplace): Promise<Subjects> {
  const [{ subjectsOf }, { knownNames }] = await Promise.all([import('./subjects.js'), import('./known-names.js')]);
  // A ledger that cannot be read is reported when the claim is judged.
  const known = await knownNames(place).catch(() => ({ services: [], releaseNames: [], isDependency: () => false }));
  return subjectsOf(claim, known);
}

export async function statementOf(message: string, place: Workplace, holdsDone: boolean): Promise<Statement> {
  const claim = findClaim(message);
  return {
    claimed: claim && (await subjectsIn(claim, place)),
    saysDone: holdsDone && claimsDone(message),
    admitsNoProof: admitsNoProof(message),
  };
}
