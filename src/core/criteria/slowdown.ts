// Holds the 95th percentile of response times to a multiple of the baseline's.
import { FEWEST_REQUESTS } from '../comparison/past.js';
import { countOver, countSurelyOver, p95Of, timedIn } from '../durations.js';
import { baselineOf, unheardBaselines } from '../facts/baseline.js';
import { comparisonOf } from '../facts/comparison.js';
import { stableAt } from '../facts/phases.js';
import { servedSoFar } from '../facts/served.js';
import { sourcesOf } from '../policy.js';
import { shownOver, shownUnder } from '../statistics.js';
import { duration } from '../words.js';
import { inconclusive } from './budget.js';
import { type Case, type Judged, notFinished } from './finding.js';

const SLOWEST_SHARE = 0.05;
/** No user notices a smaller rise, and a fast service's percentile moves by that much from hour to hour. */
const SMALLEST_RISE_MS = 25;
/** Slow answers come in runs, as in a pause for garbage collection. */
const BURST = 10;
/** A pass needs the share of slow answers to be within its limit, and shown to be under this many times the limit. */
const SHOWN_WITHIN = 2;
/** Where nearly 5% were that slow before, a small shift moves the percentile a long way. So that share may grow this much. */
const GROWTH = { pass: 1.5, fail: 2 };
/** Whoever accepts few requests has accepted a weaker bound: about this many over their number. */
const SHOWN_BY_MIN_REQUESTS = 5;
const WORTH_A_NOTE = 1.15;

/** A string says why response times cannot be compared. */
export function judgeSlowdown(trial: Case, times: number): Judged | string {
  const { policy, facts, now } = trial;
  const [source] = sourcesOf(policy, 'traffic');
  if (!source) return 'there is no traffic source to show response times';
  const [served, usual] = [servedSoFar(policy, facts), baselineOf(policy, facts).detailed?.durations ?? []];
  const { durations } = comparisonOf(policy, facts).after.all;
  const [before, after] = [p95Of(usual), p95Of(durations)];
  if (!before && unheardBaselines(policy, facts).length > 0)
    return {
      shortfalls: [notFinished(trial, 'the baseline has not been read', 'the baseline')],
      summary: '',
      evidence: {},
      notes: [],
    };
  if (!after && served.good > 0) return 'the traffic source shows no response times';
  if (served.synthetic > 0 && served.good < policy.traffic.minRequests) return 'too few of the requests were real';
  if (!before || timedIn(usual) < FEWEST_REQUESTS) return 'there is no baseline with response times';
  if (before.atMostMs === Infinity)
    return `the baseline's p95 lies past the histogram's last bucket, ${duration(before.ms)}`;

  const limitOf = (ms: number): number => Math.max(times * ms, ms + SMALLEST_RISE_MS);
  const [limitMs, requests] = [limitOf(before.ms), timedIn(durations)];
  const usualShare = countOver(usual, limitMs) / timedIn(usual);
  const shareFor = (verdict: keyof typeof GROWTH): number => Math.max(SLOWEST_SHARE, GROWTH[verdict] * usualShare);
  const { confidence } = policy.errors;
  // Our own requests are among the fast ones. A pass must stand without them, and a failure with them.
  const worst = { requests: Math.max(0, requests - served.subtracted), bad: countOver(durations, limitMs) };
  const best = { requests, bad: countSurelyOver(durations, limitOf(before.atMostMs)) };
  // A release that has just started is still filling its caches.
  const isWarm = now >= (stableAt(policy, facts) ?? Infinity);
  const figures = `p95 is ${after ? duration(after.ms) : 'not known yet'}, against ${duration(before.ms)} before`;
  const allowed = `the allowed ${duration(limitMs)}`;
  const passing = {
    budget: Math.max(
      SHOWN_WITHIN * shareFor('pass'),
      Math.min(0.5, SHOWN_BY_MIN_REQUESTS / policy.traffic.minRequests),
    ),
    confidence,
  };
  const isWithin = worst.bad <= shareFor('pass') * worst.requests;
  const passes = isWithin && shownUnder(worst, passing);
  return {
    shortfalls: [
      isWarm &&
        shownOver(best, { budget: shareFor('fail'), confidence, burst: BURST }) && {
          status: 'fail',
          reason: 'worse_than_before',
          summary: `${figures}: over ${allowed}`,
          next: 'Roll back. If the release is meant to be slower, raise compare.latency.',
          reproduce: source.reproduce,
        },
      !passes && {
        ...inconclusive(trial, { ...worst, bad: Math.round(worst.bad) }, passing, 'slow answer', source.reproduce),
        ...(!isWithin && {
          next: 'It looks slower than allowed. More requests may show that, or finer buckets in the histogram.',
          waiting: 'it looks slower than allowed',
        }),
        summary: `${figures}: not yet shown to be under or over ${allowed}`,
      },
    ],
    summary: `${figures}: under ${allowed}`,
    evidence: {
      requests,
      p95_ms: after && Math.round(after.ms),
      baseline_p95_ms: Math.round(before.ms),
      allowed_p95_ms: Math.round(limitMs),
    },
    notes:
      passes && after && after.ms > WORTH_A_NOTE * before.ms + 1
        ? [`p95 rose from ${duration(before.ms)} to ${duration(after.ms)}, which is within what is allowed`]
        : [],
  };
}
