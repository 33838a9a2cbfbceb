import type { Policy } from '../policy.js';
import { errorsInWindow } from './errors.js';
import { servedSoFar } from './served.js';
import type { Facts } from './state.js';

export function needsBaseline(policy: Policy, facts: Facts): boolean {
  const { budget, byDefault } = policy.errors;
  if (policy.compare || budget !== null) return true;
  return byDefault === true && servedSoFar(policy, facts).serverErrors + errorsInWindow(policy, facts).total > 0;
}
