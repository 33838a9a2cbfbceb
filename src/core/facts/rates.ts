// Pairs errors with the traffic that they belong to, for the sequential test.
import { ceilTo, floorTo, SECOND_MS, sumOf } from '../numbers.js';
import { type Policy, sourcesOf } from '../policy.js';
import { type Sample, shownUnder, type Target } from '../statistics.js';
import { countFor } from './series.js';
import { type Served, servedSoFar, trafficThrough } from './served.js';
import type { Facts } from './state.js';
import { errorEvents } from './tracker.js';

/** An error can be stamped a little after its request was counted. */
const STAMP_SLACK_MS = 2 * SECOND_MS;

export interface Span {
  from: number;
  until: number | null;
}

export interface Spans {
  /** From the first counted request on. It is rounded outwards, and can only speak against a pass. */
  counted: Span;
  /** Where every request has been counted. It is rounded inwards, and can only speak against a failure. */
  matched?: Span;
  /** The traffic of the cut, whose errors have had time to arrive. */
  settled?: Span;
}

export const errorTarget = ({ errors: { budget, confidence } }: Policy): Target | null =>
  budget === null ? null : { budget, confidence };

export const latencyTarget = ({ latency, errors }: Policy): Target | null =>
  latency && { budget: latency.budget, confidence: errors.confidence };

export function spansOf(policy: Policy, facts: Facts): Spans {
  const served = servedSoFar(policy, facts);
  const from = floorTo(served.from, SECOND_MS);
  const matched = {
    from: ceilTo(served.wholeFrom, SECOND_MS),
    until: floorTo(trafficThrough(policy, facts), SECOND_MS),
  };
  return {
    counted: { from, until: null },
    ...(matched.from < matched.until && { matched }),
    ...(facts.cut && { settled: { from, until: ceilTo(facts.cut.served.lastAt + STAMP_SLACK_MS, SECOND_MS) } }),
  };
}

/** The events in `wanted`, or in all of the window if the tracker has not been read for that span. */
function eventsAtMost(facts: Facts, name: 'counted' | 'settled', wanted: Span | undefined): number {
  const { errors } = facts.tracker;
  const read = errors?.spans?.[name];
  const covers = read && wanted && read.from <= wanted.from && (read.until ?? Infinity) >= (wanted.until ?? Infinity);
  return covers ? read.count + errors.backdated : errorEvents(errors);
}

/** A 500 that is also an event is one error. The two cannot be joined, so the larger count stands for both. */
const sampleOf = (served: Served, events: number): Sample => ({
  requests: served.good + served.serverErrors,
  bad: Math.max(served.serverErrors, events),
});

/** All that is known now. Late errors are missing from it, so alone it cannot carry a pass. */
export const currentSample = (policy: Policy, facts: Facts): Sample =>
  sampleOf(servedSoFar(policy, facts), eventsAtMost(facts, 'counted', spansOf(policy, facts).counted));

export const settledSample = (policy: Policy, facts: Facts, served: Served): Sample =>
  sampleOf(served, eventsAtMost(facts, 'settled', spansOf(policy, facts).settled));

/** The reading that is kindest to the release: only this one can condemn it. */
export function kindestSample(policy: Policy, facts: Facts): Sample {
  const served = servedSoFar(policy, facts);
  const { errors, sessions } = facts.tracker;
  const read = errors?.spans?.matched;
  const events = read && read.from >= served.wholeFrom ? read.count : 0;
  const bad = Math.max(served.certainServerErrors, events);
  if (sourcesOf(policy, 'traffic').length > 0 || !sessions) {
    return { requests: served.good + served.serverErrors + served.subtracted, bad };
  }
  // Bad sessions travel with the good ones, so they need no waiting; but some stand for errors dropped on purpose.
  const count = (key: string): number => countFor(sessions, key, policy.startedAt);
  return {
    requests: sumOf(['healthy', 'bad'], count),
    bad: Math.max(events, Math.min(count('bad'), errorEvents(errors))),
  };
}

export const latencySample = ({ fast, slow }: Served): Sample => ({ requests: fast + slow, bad: slow });

/** Whether every budget holds on what is known now. */
export function budgetsHoldSoFar(policy: Policy, facts: Facts): boolean {
  const [errors, latency] = [errorTarget(policy), latencyTarget(policy)];
  if (errors && !shownUnder(currentSample(policy, facts), errors)) return false;
  return !latency || shownUnder(latencySample(servedSoFar(policy, facts)), latency);
}

/** Whether every budget also holds on the traffic of the cut, now that its errors have arrived. */
export function budgetsHold(policy: Policy, facts: Facts, cut: Served): boolean {
  const errors = errorTarget(policy);
  return budgetsHoldSoFar(policy, facts) && (!errors || shownUnder(settledSample(policy, facts, cut), errors));
}
