import type { Observed } from '../observations.js';
import type { Policy } from '../policy.js';
import { applies } from '../rules.js';
import { type Facts, liveOf } from './state.js';

/** A check's result, unless it began before `live`: then another release may have answered it. */
export function resultOf(policy: Policy, facts: Facts, checkId: string): Observed<'check'> | undefined {
  const seen = facts.checks.get(`check:${checkId}`);
  return seen && (seen.began >= (liveOf(facts) ?? Infinity) || !applies(policy, 'factsKeepTheirTime'))
    ? seen
    : undefined;
}
