// Pairs errors with the traffic that they belong to, for the sequential test.
import { ceilTo, floorTo, SECOND_MS } from '../numbers.js';
import { type Policy, sourcesOf } from '../policy.js';
import { type Range, since } from '../ranges.js';
import { applies } from '../rules.js';
import type { Sample, Target } from '../statistics.js';
import { errorsAround, errorsInside, errorsInWindow, eventsFrom, windowStartOf } from './errors.js';
import { sessionSample, withHiddenErrors } from './losses.js';
import { isServerError } from './requests.js';
import { countOf } from './routes.js';
import { answeredIn, type Served, servedSoFar, trafficThrough } from './served.js';
import type { Facts } from './state.js';

/** An error can be stamped a little after its request was counted. */
const STAMP_SLACK_MS = 2 * SECOND_MS;

export const latencyTarget = ({ latency, errors }: Policy): Target | null =>
  latency && { budget: latency.budget, confidence: errors.confidence };

/** When the errors of these requests can have been stamped. It is rounded outwards, so rounding cannot cause a false pass. */
export const errorRangeOf = (served: Served): Range => ({
  from: floorTo(served.from, SECOND_MS),
  until: ceilTo(served.lastAt + STAMP_SLACK_MS, SECOND_MS),
});

/** A 500 that is also an event is one error, and the two cannot be joined. So each is held to the limit by itself. */
export type Measure = 'failed' | 'errors';
export type Samples = Record<Measure, Sample>;

export const MEASURES: Measure[] = ['failed', 'errors'];

function worstCaseSamples(policy: Policy, facts: Facts, served: Served, given: Range): Samples {
  const range = { ...given, from: Math.max(given.from, eventsFrom(windowStartOf(policy, facts))) };
  const events = errorsAround(policy, facts, range) + errorsInWindow(policy, facts).backdated;
  const requests = answeredIn(served);
  return {
    failed: { requests, bad: served.serverErrors + served.unownedServerErrors },
    errors: { requests, bad: withHiddenErrors(policy, facts, events, range) },
  };
}

export const largerOf = ({ failed, errors }: Samples): Measure => (failed.bad >= errors.bad ? 'failed' : 'errors');

/** All that is known now. Late errors are missing from it, so alone it cannot carry a pass. */
export function currentSamples(policy: Policy, facts: Facts): Samples {
  const served = servedSoFar(policy, facts);
  return worstCaseSamples(policy, facts, served, since(errorRangeOf(served).from));
}

/** These requests with their errors, once those have had time to arrive. */
export const settledSamples = (policy: Policy, facts: Facts, served: Served): Samples =>
  worstCaseSamples(policy, facts, served, errorRangeOf(served));

/** With sessions as the traffic: the 5xx answers to synthetic requests, and on spans whose sessions have had time to arrive. */
function failedBesideSessions(policy: Policy, facts: Facts, served: Served): number {
  const synthetic = countOf(served.failing, isServerError);
  if (!applies(policy, 'spansCountInARate')) return synthetic;
  const readAt = sourcesOf(policy, 'sessions').map(({ id }) => facts.reads.get(id)?.good?.began ?? 0)[0] ?? 0;
  const spans = facts.tracker.spanErrors.findLast(({ at }) => at <= readAt - policy.tracker.settleMs)?.count ?? 0;
  return Math.max(synthetic, Math.min(spans, served.serverErrors - synthetic));
}

/** The readings that are most in the release's favour: by its requests, and by its sessions. Only these can fail it. */
export function bestCaseSamples(policy: Policy, facts: Facts): [Measure, Sample][] {
  const served = servedSoFar(policy, facts);
  // Only whole seconds in which every request was counted, so rounding cannot cause a false failure.
  const range = { from: ceilTo(served.wholeFrom, SECOND_MS), until: floorTo(trafficThrough(policy, facts), SECOND_MS) };
  const events = errorsInside(policy, facts, range);
  const sessions = sessionSample(policy, facts, policy.startedAt);
  if (sourcesOf(policy, 'traffic').length === 0 && facts.tracker.sessions)
    return [
      ['errors', { ...sessions, bad: Math.max(sessions.bad, events) }],
      [
        'failed',
        {
          requests: Math.max(sessions.requests, answeredIn(served)),
          bad: failedBesideSessions(policy, facts, served),
        },
      ],
    ];
  const requests = answeredIn(served) + served.subtracted;
  const byRequests: [Measure, Sample][] = [
    ['failed', { requests, bad: served.certainServerErrors }],
    ['errors', { requests, bad: events }],
  ];
  byRequests.sort(([, a], [, b]) => b.bad - a.bad);
  return applies(policy, 'hiddenErrorsCount') ? [...byRequests, ['errors', sessions]] : byRequests;
}

export const latencySample = ({ fast, slow }: Served): Sample => ({ requests: fast + slow, bad: slow });
