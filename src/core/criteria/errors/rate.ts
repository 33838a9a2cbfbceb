// Errors against a rate: `errors.budget`, or under `compare` the baseline and its allowed rise.
import { allowedRate, isWorse } from '../../comparison/tests.js';
import { type Baseline, baselineOf, unheardBaselines, unreadBaselines } from '../../facts/baseline.js';
import { comparisonOf } from '../../facts/comparison.js';
import type { WindowErrors } from '../../facts/errors.js';
import { isOutage, normalFor, type Open, openMeasures, targetFor, WORST_NORMAL } from '../../facts/limits.js';
import { bestCaseSamples, currentSamples, type Measure } from '../../facts/rates.js';
import type { Served } from '../../facts/served.js';
import type { Policy } from '../../policy.js';
import { type Sample, shownOver, type Target } from '../../statistics.js';
import { list, percent, plural } from '../../words.js';
import { describeSample, describeTarget, inconclusive, overBudget } from '../budget.js';
import { type Case, type Shortfall, unread } from '../finding.js';
import {
  awaitsBaseline,
  earlierErrors,
  errorsOfAttempt,
  failedAnswers,
  ROLL_BACK,
  reproduceOf,
  routeFailing,
  titles,
} from './words.js';

const newOrBack = ({ byAge }: WindowErrors): number => byAge.new + byAge.regressed;

function newIssues(trial: Case, seen: WindowErrors): (Shortfall | false)[] {
  const { policy, facts } = trial;
  if (!policy.errors.failOnNew) return [];
  const fresh = newOrBack(seen);
  const summary = `${plural(fresh, 'error event')} of issues that are new in this release or came back${titles(seen, 'new', 'regressed')}`;
  const undated = seen.byAge.unknown + seen.backdated;
  const question = facts.tracker.errors?.last.question;
  const reproduce = reproduceOf(trial, 'events');
  return [
    fresh > 0 &&
      newOrBack(errorsOfAttempt(trial)) > 0 && {
        status: 'fail',
        reason: 'new_issue',
        summary,
        next: `${ROLL_BACK} To hold them to the ${policy.compare ? 'usual rate' : 'budget'} alone, set errors.failOnNew to false.`,
        reproduce,
      },
    fresh > 0 && earlierErrors(trial, summary),
    undated > 0 && {
      status: question ? 'blocked' : 'unproven',
      reason: question ? 'denied' : 'partial',
      summary: `it is not known whether the issues of ${plural(undated, 'error event')} are new${titles(seen, 'unknown')}`,
      next: `${policy.advice.tellAge ?? 'Let the token read issues (event:read)'} and check the clock of the app, or set errors.failOnNew to false.`,
      reproduce,
      question,
      waiting: 'the age of issues',
    },
  ];
}

/** For example "the 0.2% before plus 1 point, at 95% confidence". */
export function describeLimit(policy: Policy, baseline: Baseline, measure: Measure, target: Target): string {
  const [normal, rise] = [normalFor(policy, baseline, measure), policy.compare?.errors];
  if (!normal || !rise) return describeTarget(target);
  const before = `the ${percent(normal.rate)} before`;
  const points = Number(((allowedRate(normal.rate, rise) - normal.rate) * 100).toPrecision(3));
  const isRatio = 'times' in rise && allowedRate(normal.rate, rise) === normal.rate * rise.times;
  const limit = isRatio
    ? `${rise.times} times ${before}`
    : `${before} plus ${points} ${points === 1 ? 'point' : 'points'}`;
  return `${limit}, at ${percent(target.confidence)} confidence`;
}

const whereToLook = (trial: Case, measure: Measure, { bad }: Sample): string =>
  reproduceOf(trial, measure === 'failed' && bad > 0 ? 'answers' : 'events');

function overLimit(trial: Case, served: Served, measure: Measure, sample: Sample): Shortfall | false {
  const { policy, facts } = trial;
  const baseline = baselineOf(policy, facts);
  const [normal, target] = [baseline[measure], targetFor(policy, baseline, measure, sample)];
  const reproduce = whereToLook(trial, measure, sample);
  // What has not been read may yet show that this rate, or such a burst, is the usual one.
  const isFinal = measure === 'failed' && baseline.main?.failed;
  const isInDoubt =
    !isFinal &&
    (unheardBaselines(policy, facts).length > 0 ||
      (policy.compare && !normal && unreadBaselines(policy, facts).length > 0));
  if (isInDoubt && !(trial.timedOut || unheardBaselines(policy, facts).length === 0)) return false;
  if (policy.compare && normal)
    return (
      isWorse(sample, normal, policy.compare.errors, target.confidence) && {
        status: 'fail',
        reason: 'worse_than_before',
        summary: `${describeSample(sample, 'error')} (${percent(sample.bad / sample.requests)}), against ${percent(normal.rate)} before and ${percent(allowedRate(normal.rate, policy.compare.errors))} allowed${measure === 'failed' ? `: ${list(failedAnswers(served))}` : ''}`,
        next: 'Roll back.',
        reproduce,
      }
    );
  const limit = isInDoubt && policy.compare ? { ...target, budget: Math.max(target.budget, WORST_NORMAL) } : target;
  return shownOver(sample, limit) && overBudget(sample, target, 'error', reproduce);
}

function notShownUnder(trial: Case, served: Served, { measure, sample, target }: Open): Shortfall {
  const { policy, facts } = trial;
  const baseline = baselineOf(policy, facts);
  const shortfall = inconclusive(trial, sample, target, 'error', whereToLook(trial, measure, sample));
  const unowned =
    measure === 'failed' && served.unownedServerErrors > 0
      ? `, of which ${served.unownedServerErrors} named no release`
      : '';
  const summary = `${describeSample(sample, 'error')}${unowned}: not yet shown to be under or over ${describeLimit(policy, baseline, measure, target)}`;
  if (!policy.compare || sample.bad < target.budget * sample.requests) return { ...shortfall, summary };
  const [missing] = normalFor(policy, baseline, measure) ? [] : unreadBaselines(policy, facts);
  if (missing) return { ...shortfall, ...unread(trial, missing), status: 'unproven', question: undefined };
  const next = isOutage(policy, baseline, measure)
    ? 'The baseline is an outage, and excuses nothing. Lengthen compare.lookback, or set errors.budget if this rate is normal here.'
    : 'The rate is about at the limit. Look at these errors, and run again with a longer --timeout.';
  return { ...shortfall, summary, next };
}

export function againstRate(trial: Case, served: Served, seen: WindowErrors): (Shortfall | false)[] {
  const { policy, facts } = trial;
  const [open] = openMeasures(policy, facts, currentSamples(policy, facts));
  const routes = policy.compare ? comparisonOf(policy, facts).failing.map((route) => routeFailing(trial, route)) : [];
  return [
    ...newIssues(trial, seen),
    ...bestCaseSamples(policy, facts).map(([measure, sample]) => overLimit(trial, served, measure, sample)),
    ...routes,
    awaitsBaseline(trial),
    open !== undefined && open.sample.requests > 0 && notShownUnder(trial, served, open),
  ];
}
