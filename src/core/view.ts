// What the run loop and the sources may know of the verdict's progress: where to look, and when a read is wanted.
import { settledAt } from './facts/phases.js';
import type { Facts } from './facts/state.js';
import type { Policy, Role } from './policy.js';

export interface View {
  /** Provisional until `live`, and null until the containers have been read. */
  windowStart: number | null;
  live: number | null;
  /** A canary is wanted that was sent at this time or later. */
  cutAt: number | null;
  tagSeen: boolean;
}

export const viewOf = (facts: Facts): View => ({
  windowStart: facts.window?.start ?? null,
  live: facts.live,
  cutAt: facts.cut?.at ?? null,
  tagSeen: facts.tracker.sightedAt !== null,
});

/** Times at which a read of this role would move the verdict on, so that nobody idles until the next interval. */
export function wantedReads(policy: Policy, facts: Facts, role: Role): (number | null)[] {
  const { live, cut, closingAt } = facts;
  switch (role) {
    case 'probe':
    case 'containers':
      return [closingAt];
    case 'check':
      return [live];
    case 'canary':
      return [cut?.at ?? null];
    case 'traffic':
      return [live, live === null ? null : live + policy.stableForMs, settledAt(policy, facts)];
    case 'errors':
      return [live, settledAt(policy, facts)];
    default:
      return [settledAt(policy, facts)];
  }
}
