// What can be wrong with a deploy, and the verdict that is right for it.

export const MIN_REQUESTS = 300;

/**
 * - `verdict`: what the fault is built to deserve. The users' count must agree, or the case proved nothing.
 * - `shortfall`: the criterion that must say so, as `id:reason`.
 * - `app`: the fault in the app's /checkout, which gets one request in `checkoutEvery`.
 */
export const FAULTS = {
  healthy: { verdict: 'verified' },
  'only monitors': { verdict: 'unproven', shortfall: /^traffic:/, onlyMonitors: true },
  'new exception': { verdict: 'failed', shortfall: /^errors:/, app: 'exception', checkoutEvery: 50 },
  'known exception': {
    verdict: 'failed',
    shortfall: /^errors:over_budget$/,
    app: 'exception',
    checkoutEvery: 5,
    oldReleaseHadIt: true,
    budget: 0.01,
  },
  'uncaptured 500s': { verdict: 'failed', shortfall: /^errors:/, app: 'uncaptured', checkoutEvery: 10 },
  'stale tag': { verdict: 'unproven', shortfall: /^release:/, staleTag: true },
  crash: { verdict: 'failed', shortfall: /^(url|errors):/, crashAfter: 50 },
};

/** The verdict that the users' own count calls for. */
export function rightVerdict({ bad, total }, { budget = 0, staleTag }) {
  if (bad > budget * total) return 'failed';
  return total < MIN_REQUESTS || staleTag ? 'unproven' : 'verified';
}
