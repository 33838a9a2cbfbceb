import { latencySample, latencyTarget } from '../facts/rates.js';
import { servedSoFar } from '../facts/served.js';
import { sourcesOf } from '../policy.js';
import { shownOver, shownUnder } from '../statistics.js';
import { duration } from '../words.js';
import { describeSample, describeTarget, inconclusive, overBudget } from './budget.js';
import { type Case, conclude, type Finding, type Judged, type Shortfall, skipped } from './finding.js';
import { judgeSlowdown } from './slowdown.js';

function judgeBudget(trial: Case): Judged | null {
  const { policy, facts } = trial;
  const target = latencyTarget(policy);
  if (!policy.latency || !target) return null;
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
  return {
    shortfalls,
    summary: `${describeSample(sample, noun)} (over ${duration(underMs)}): under ${describeTarget(target)}`,
    evidence: { requests: sample.requests, slow: sample.bad, under_ms: underMs, budget: target.budget },
    notes: [],
  };
}

export function judgeLatency(trial: Case): Finding[] {
  const times = trial.policy.compare?.latency;
  const [budget, slowdown] = [judgeBudget(trial), times ? judgeSlowdown(trial, times) : null];
  const notCompared = typeof slowdown === 'string' ? `not compared: ${slowdown}` : null;
  const judged = [budget, slowdown].filter((one) => one !== null && typeof one !== 'string');
  if (judged.length === 0) return notCompared ? [skipped('latency', notCompared)] : [];
  return [
    conclude(
      'latency',
      judged.flatMap(({ shortfalls }) => shortfalls),
      {
        summary: judged.map(({ summary }) => summary).join('; '),
        evidence: Object.assign({}, ...judged.map(({ evidence }) => evidence).reverse()),
        notes: [...judged.flatMap(({ notes }) => notes), ...(notCompared ? [`The p95 was ${notCompared}`] : [])],
      },
    ),
  ];
}
