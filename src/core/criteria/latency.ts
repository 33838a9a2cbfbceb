import { latencySample, latencyTarget } from '../facts/rates.js';
import { servedSoFar } from '../facts/served.js';
import { sourcesOf } from '../policy.js';
import { shownOver, shownUnder } from '../statistics.js';
import { duration } from '../words.js';
import { describeSample, describeTarget, inconclusive, overBudget } from './budget.js';
import { type Case, conclude, type Finding, type Shortfall } from './finding.js';

export function judgeLatency(trial: Case): Finding[] {
  const { policy, facts } = trial;
  const target = latencyTarget(policy);
  if (!policy.latency || !target) return [];
  const served = servedSoFar(policy, facts);
  const sample = latencySample(served);
  const [source] = sourcesOf(policy, 'traffic');
  const reproduce = source?.reproduce ?? policy.command;
  const noun = 'slow answer';
  const untimed: Shortfall = {
    status: 'unproven',
    reason: 'not_measurable',
    summary: 'the traffic source shows no response times',
    next: 'Use a source with a histogram (name it in latency.histogram), or an access log with request times.',
    reproduce,
    waiting: 'no response times',
  };
  const shortfalls = [
    // Our own requests were taken off the fast ones, perhaps too many, so a failure must stand with them put back.
    shownOver({ ...sample, requests: sample.requests + served.subtracted }, target) &&
      overBudget(sample, target, noun, reproduce),
    sample.requests === 0 && (!source || served.good > 0) && untimed,
    !shownUnder(sample, target) && inconclusive(trial, sample, target, noun, reproduce),
  ];
  const { underMs } = policy.latency;
  return [
    conclude('latency', shortfalls, {
      summary: `${describeSample(sample, noun)} (over ${duration(underMs)}): under ${describeTarget(target)}`,
      evidence: { requests: sample.requests, slow: sample.bad, under_ms: underMs, budget: target.budget },
    }),
  ];
}
