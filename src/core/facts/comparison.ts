// This release's requests beside the baseline's.
import {
  type Before,
  type Change,
  doubtfulRoutes,
  failingRoutes,
  type Refusals,
  refusalsIn,
  risingRefusals,
  vanishedRoutes,
} from '../comparison/parts.js';
import type { Past } from '../comparison/past.js';
import { type Traffic, trafficOf } from '../comparison/traffic.js';
import type { Policy } from '../policy.js';
import { type Baseline, baselineOf } from './baseline.js';
import { type Served, servedSoFar } from './served.js';
import type { Facts } from './state.js';

export interface Comparison {
  after: Traffic;
  refusals: Refusals;
  /** The routes and statuses that are much worse than before, or look it. */
  failing: Change[];
  refused: Change[];
  vanished: ReturnType<typeof vanishedRoutes>;
}

const kept = new WeakMap<Served, { detailed: Past | null; comparison: Comparison }>();

function compare(policy: Policy, { detailed, failed }: Baseline, served: Served): Comparison {
  const after = trafficOf(served.entries);
  const refusals = refusalsIn(detailed?.traffic ?? null, after, policy.traffic.accept4xx ?? []);
  const usual = detailed?.failed ?? failed;
  if (!detailed?.traffic || !usual)
    return { after, refusals, failing: doubtfulRoutes(failed, after), refused: [], vanished: [] };
  const burst = Math.max(usual.burst, failed?.burst ?? 1);
  const before: Before = { traffic: detailed.traffic, slices: detailed.slices, failed: { ...usual, burst } };
  const { confidence } = policy.errors;
  // Some of the 5xx answers may yet turn out to be our probes', or an earlier attempt's.
  const areCertain = served.certainServerErrors === served.serverErrors;
  return {
    after,
    refusals,
    failing: failingRoutes(before, after, confidence).map((one) => ({ ...one, isShown: one.isShown && areCertain })),
    refused: risingRefusals(before.traffic, after, refusals, confidence),
    vanished: served.pathsSeen ? vanishedRoutes(before, after) : [],
  };
}

export function comparisonOf(policy: Policy, facts: Facts): Comparison {
  const [served, baseline] = [servedSoFar(policy, facts), baselineOf(policy, facts)];
  const known = kept.get(served);
  if (known?.detailed === baseline.detailed) return known.comparison;
  const comparison = compare(policy, baseline, served);
  kept.set(served, { detailed: baseline.detailed, comparison });
  return comparison;
}
