// What the rate of errors must be shown to be under: a budget, or the baseline and its allowed rise.
import type { Normal } from '../comparison/normal.js';
import { allowedRate, passTarget } from '../comparison/tests.js';
import { type Policy, sourcesOf } from '../policy.js';
import { type Sample, shownUnder, type Target } from '../statistics.js';
import { type Baseline, baselineOf, unheardBaselines } from './baseline.js';
import {
  currentSamples,
  latencySample,
  latencyTarget,
  MEASURES,
  type Measure,
  type Samples,
  settledSamples,
} from './rates.js';
import { type Served, servedSoFar } from './served.js';
import type { Facts } from './state.js';

/** A baseline in which more requests fail than this is an outage, however long it has lasted. */
export const WORST_NORMAL = 0.1;

export const hasRateLimit = ({ compare, errors }: Policy): boolean => compare !== undefined || errors.budget !== null;

/** The tracker may have errors that fail no request, so its rate shows an outage only where no status is seen. */
export function isOutage(policy: Policy, baseline: Baseline, measure: Measure): boolean {
  const showsStatuses = baseline.main?.failed && sourcesOf(policy, 'traffic').length > 0;
  return ((showsStatuses ? baseline.failed : baseline[measure])?.rate ?? 0) > WORST_NORMAL;
}

/** The baseline's rate, if it may excuse as many errors of this release. */
export const normalFor = (policy: Policy, baseline: Baseline, measure: Measure): Normal | null =>
  isOutage(policy, baseline, measure) ? null : baseline[measure];

export function targetFor(policy: Policy, baseline: Baseline, measure: Measure, sample: Sample): Target {
  const { compare, errors } = policy;
  const normal = normalFor(policy, baseline, measure);
  if (compare && normal) return passTarget(sample, normal, compare.errors, errors.confidence);
  const budget = compare ? allowedRate(0, compare.errors) : (errors.budget ?? 0);
  return { budget, confidence: errors.confidence, burst: normal?.burst };
}

export interface Open {
  measure: Measure;
  sample: Sample;
  target: Target;
}

/** The measures that are not yet shown to be under their limits, the one with more errors first. */
export function openMeasures(policy: Policy, facts: Facts, samples: Samples): Open[] {
  const baseline = baselineOf(policy, facts);
  return MEASURES.map((measure) => ({
    measure,
    sample: samples[measure],
    target: targetFor(policy, baseline, measure, samples[measure]),
  }))
    .filter(({ sample, target }) => !shownUnder(sample, target))
    .sort((a, b) => b.sample.bad - a.sample.bad);
}

/** Whether every limit holds on what is known now. */
export function limitsHoldSoFar(policy: Policy, facts: Facts): boolean {
  const latency = latencyTarget(policy);
  if (latency && !shownUnder(latencySample(servedSoFar(policy, facts)), latency)) return false;
  if (!hasRateLimit(policy)) return true;
  return (
    unheardBaselines(policy, facts).length === 0 &&
    openMeasures(policy, facts, currentSamples(policy, facts)).length === 0
  );
}

/** Whether every limit also holds on these requests, now that their errors have arrived. */
export const limitsHold = (policy: Policy, facts: Facts, served: Served): boolean =>
  limitsHoldSoFar(policy, facts) &&
  (!hasRateLimit(policy) || openMeasures(policy, facts, settledSamples(policy, facts, served)).length === 0);
