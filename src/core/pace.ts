// A release that has long been stable is looked at less often, so that a run of many hours stays small.
import { stableAt } from './facts/phases.js';
import { probePasses } from './facts/probes.js';
import type { Facts } from './facts/state.js';
import { MINUTE_MS, SECOND_MS } from './numbers.js';
import { type Policy, type Role, sourcesOf } from './policy.js';

const FULL_PACE_MS = 10 * MINUTE_MS;
/** After that, the interval is this share of the time that has passed, so a verdict is late by no more than that share. */
const SHARE_OF_TIME = 0.01;
const LONGEST_MS = { app: 30 * SECOND_MS, tracker: 2 * MINUTE_MS };
const TRACKER_ROLES: Role[] = ['errors', 'sessions', 'drops', 'traces'];

export function intervalFor(policy: Policy, facts: Facts, role: Role, intervalMs: number, now: number): number {
  const stableMs = now - (stableAt(policy, facts) ?? now) - FULL_PACE_MS;
  if (stableMs <= 0 || facts.phase.name !== 'observation' || role === 'synthetic') return intervalMs;
  if (!sourcesOf(policy, 'probe').every(({ id }) => probePasses(facts, id))) return intervalMs;
  const longestMs = TRACKER_ROLES.includes(role) ? LONGEST_MS.tracker : LONGEST_MS.app;
  // Whole seconds, so that a poller's plan stays the same from one verdict to the next.
  return Math.max(intervalMs, Math.min(longestMs, Math.floor((SHARE_OF_TIME * stableMs) / SECOND_MS) * SECOND_MS));
}
