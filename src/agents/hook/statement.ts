// What an agent's final message says, as far as the hook cares. It holds none of the message's text.
import { admitsNoProof } from './admissions.js';
import { claimsDone, findClaim } from './claims.js';
import type { Subjects } from './subjects.js';
import type { Workplace } from './workplace.js';

export interface Statement {
  /** What it says works in production. */
  claimed: Subjects | null;
  saysDone: boolean;
  admitsNoProof: boolean;
}

export async function statementOf(message: string, place: Workplace, holdsDone: boolean): Promise<Statement> {
  const claim = findClaim(message);
  return {
    claimed: claim && (await (await import('./subjects.js')).readSubjects(claim, place)),
    saysDone: holdsDone && claimsDone(message),
    admitsNoProof: admitsNoProof(message),
  };
}
