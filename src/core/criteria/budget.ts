// What the errors and latency criteria say about a rate and its budget.
import { servedSoFar } from '../facts/served.js';
import { outlook, type Sample, type Target } from '../statistics.js';
import { duration, percent, plural } from '../words.js';
import type { Case, Shortfall } from './finding.js';
import { timeFor } from './traffic.js';

export const describeSample = ({ bad, requests }: Sample, noun: string, unit = 'request'): string =>
  `${plural(bad, noun)} in ${plural(requests, unit)}`;

export const describeTarget = ({ budget, confidence }: Target): string =>
  `the budget of ${percent(budget)} at ${percent(confidence)} confidence`;

export const overBudget = (sample: Sample, target: Target, noun: string, reproduce: string): Shortfall => ({
  status: 'fail',
  reason: 'over_budget',
  summary: `${describeSample(sample, noun)}: over ${describeTarget(target)}`,
  next: 'Roll back.',
  reproduce,
});

export function inconclusive(trial: Case, sample: Sample, target: Target, noun: string, reproduce: string): Shortfall {
  const ahead = outlook(sample, target);
  const ms = ahead && timeFor(trial, servedSoFar(trial.policy, trial.facts), ahead.more);
  return {
    status: 'unproven',
    reason: 'inconclusive',
    summary: `${describeSample(sample, noun)}: not yet shown to be under or over ${describeTarget(target)}`,
    next: ahead
      ? `At this rate, about ${plural(ahead.more, 'more request')}${ms ? ` (${duration(ms)})` : ''} would show it to be ${ahead.verdict}. Run again with a longer --timeout.`
      : 'The rate is too close to the budget to tell. Lower the rate, or raise the budget.',
    reproduce,
    waiting: `${noun}s ${sample.bad}/${sample.requests}${ahead ? `, about ${plural(ahead.more, 'more request')} needed` : ''}`,
  };
}
