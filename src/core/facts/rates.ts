// Pairs errors with the traffic that they belong to, for the sequential test.
import { ceilTo, floorTo, SECOND_MS } from '../numbers.js';
import { type Policy, sourcesOf } from '../policy.js';
import { type Range, since } from '../ranges.js';
import { applies } from '../rules.js';
import { type Sample, shownUnder, type Target } from '../statistics.js';
import { errorsAround, errorsInside, errorsInWindow, eventsFrom, windowStartOf } from './errors.js';
import { sessionSample, withHiddenErrors } from './losses.js';
import { type Served, servedSoFar, trafficThrough } from './served.js';
import type { Facts } from './state.js';

/** An error can be stamped a little after its request was counted. */
const STAMP_SLACK_MS = 2 * SECOND_MS;

export const errorTarget = ({ errors: { budget, confidence } }: Policy): Target | null =>
  budget === null ? null : { budget, confidence };

export const latencyTarget = ({ latency, errors }: Policy): Target | null =>
  latency && { budget: latency.budget, confidence: errors.confidence };

/** When the errors of these requests can have been stamped. It is rounded outwards, so rounding cannot cause a false pass. */
export const errorRangeOf = (served: Served): Range => ({
  from: floorTo(served.from, SECOND_MS),
  until: ceilTo(served.lastAt + STAMP_SLACK_MS, SECOND_MS),
});

/** A 500 that is also an event is one error. The two cannot be joined, so the larger count stands for both. */
function worstCaseSample(policy: Policy, facts: Facts, served: Served, given: Range): Sample {
  const range = { ...given, from: Math.max(given.from, eventsFrom(windowStartOf(policy, facts))) };
  const events = errorsAround(policy, facts, range) + errorsInWindow(policy, facts).backdated;
  return {
    requests: served.good + served.serverErrors,
    bad: Math.max(served.serverErrors, withHiddenErrors(policy, facts, events, range)),
  };
}

/** All that is known now. Late errors are missing from it, so alone it cannot carry a pass. */
export function currentSample(policy: Policy, facts: Facts): Sample {
  const served = servedSoFar(policy, facts);
  return worstCaseSample(policy, facts, served, since(errorRangeOf(served).from));
}

/** These requests with their errors, once those have had time to arrive. */
export const settledSample = (policy: Policy, facts: Facts, served: Served): Sample =>
  worstCaseSample(policy, facts, served, errorRangeOf(served));

/** The readings that are most in the release's favour: by its requests, and by its sessions. Only these can fail it. */
export function bestCaseSamples(policy: Policy, facts: Facts): Sample[] {
  const served = servedSoFar(policy, facts);
  // Only whole seconds in which every request was counted, so rounding cannot cause a false failure.
  const range = { from: ceilTo(served.wholeFrom, SECOND_MS), until: floorTo(trafficThrough(policy, facts), SECOND_MS) };
  const events = errorsInside(policy, facts, range);
  const sessions = sessionSample(policy, facts, policy.startedAt);
  if (sourcesOf(policy, 'traffic').length === 0 && facts.tracker.sessions)
    return [{ ...sessions, bad: Math.max(sessions.bad, events) }];
  const requests = served.good + served.serverErrors + served.subtracted;
  const byRequests = { requests, bad: Math.max(served.certainServerErrors, events) };
  return applies(policy, 'hiddenErrorsCount') ? [byRequests, sessions] : [byRequests];
}

export const latencySample = ({ fast, slow }: Served): Sample => ({ requests: fast + slow, bad: slow });

/** Whether every budget holds on what is known now. */
export function budgetsHoldSoFar(policy: Policy, facts: Facts): boolean {
  const [errors, latency] = [errorTarget(policy), latencyTarget(policy)];
  if (errors && !shownUnder(currentSample(policy, facts), errors)) return false;
  return !latency || shownUnder(latencySample(servedSoFar(policy, facts)), latency);
}

/** Whether every budget also holds on these requests, now that their errors have arrived. */
export function budgetsHold(policy: Policy, facts: Facts, served: Served): boolean {
  const errors = errorTarget(policy);
  return budgetsHoldSoFar(policy, facts) && (!errors || shownUnder(settledSample(policy, facts, served), errors));
}
