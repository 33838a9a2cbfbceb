// What an agent's final message says, as far as the hook cares. It holds none of the message's text.
import { mayClaim } from './hints.js';
import type { Subjects } from './subjects.js';
import type { Workplace } from './workplace.js';

export interface Statement {
  /** What it says works in production. */
  claimed: Subjects | null;
  saysDone: boolean;
  admitsNoProof: boolean;
}

/** What is not asked for is not looked for, and reads false. */
export interface Asked {
  done: boolean;
  admission: boolean;
}

export async function statementOf(message: string, place: Workplace, asked: Asked): Promise<Statement> {
  const hasPlace = mayClaim(message) && (await import('./places.js')).hasPlace(message);
  const claim = hasPlace ? (await import('./claims.js')).findClaim(message) : null;
  return {
    claimed: claim && (await (await import('./subjects.js')).readSubjects(claim, place)),
    saysDone: asked.done && (await import('./claims-done.js')).claimsDone(message),
    admitsNoProof: asked.admission && (await import('./admissions.js')).admitsNoProof(message),
  };
}
