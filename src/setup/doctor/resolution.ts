// What a comparison with the running release could tell, at the traffic that it has.
import { allowedRate, isWithin, type Rise } from '../../core/comparison/tests.js';
import { p95Of } from '../../core/durations.js';
import { absorb, noFacts } from '../../core/facts/absorb.js';
import { type Baseline, baselineOf } from '../../core/facts/baseline.js';
import { isOutage } from '../../core/facts/limits.js';
import { MINUTE_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { duration, percent, plural } from '../../core/words.js';
import { type Diagnosis, risk } from '../../kit/diagnosis.js';
import type { Inspection } from '../../run/inspect.js';

const topic = 'compare';
const SHOWN_SPAN_MS = 10 * MINUTE_MS;
const RISES = [0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50];

const points = (count: number): string => `${count} ${count === 1 ? 'point' : 'points'}`;

/** Whether a release just like the baseline would be shown to be within `rise` by this many requests. */
function resolves({ failed, errors }: Baseline, requests: number, rise: Rise, confidence: number): boolean {
  return [failed, errors].every(
    (normal) => !normal || isWithin({ requests, bad: normal.rate * requests }, normal, rise, confidence),
  );
}

function resolution(policy: Policy, baseline: Baseline): Diagnosis {
  const { main, detailed, failed, errors } = baseline;
  const allowed = policy.compare?.errors ?? { points: 0.01 };
  if (!main || !failed || !errors) {
    const text = `no source has a past yet, so the first run takes ${percent(allowedRate(0, allowed))} as its budget, and once verified is the baseline of the next`;
    return { level: 'ok', topic, text };
  }
  const seen = `${main.name} has ${plural(main.requests, 'request')} with ${percent(errors.rate)} errors${failed.burst >= 2 ? `, in bursts of about ${Math.round(failed.burst)}` : ''}`;
  if (isOutage(policy, baseline, 'errors'))
    return risk(
      topic,
      `${seen}, which is taken for an outage and excuses nothing`,
      'Fix the errors, list them in errors.ignoreIssues, or set errors.budget in place of compare.',
    );
  const perMs = main.requests / Math.max(1, main.until - main.from);
  const { confidence } = policy.errors;
  const smallestIn = (ms: number): number | undefined =>
    RISES.find((one) => resolves(baseline, perMs * ms, { points: one / 100 }, confidence));
  const [smallest, p95] = [smallestIn(SHOWN_SPAN_MS), p95Of(detailed?.durations ?? [])];
  const text = `${seen}. In 10 minutes it can resolve ${smallest ? `a rise of ${points(smallest)}` : 'no rise'}; ${p95 ? `p95 is now ${duration(p95.ms)}` : 'it shows no response times'}`;
  const timeMs = Math.max(0, policy.timeoutMs - policy.tracker.settleMs);
  if (!policy.compare || resolves(baseline, perMs * timeMs, allowed, confidence)) return { level: 'ok', topic, text };
  const wider = smallestIn(timeMs);
  return risk(
    topic,
    text,
    `The allowed rise cannot be resolved before the timeout. Raise \`timeout\`${wider ? `, or set compare.errors: ${wider}%` : ''}.`,
  );
}

export async function examineBaseline({
  policy,
  sources,
  read,
}: Inspection): Promise<{ lines: Diagnosis[]; exists: boolean }> {
  if (!policy.compare) return { lines: [], exists: false };
  const facts = noFacts();
  const now = { ...policy, since: policy.startedAt };
  const gaps: Diagnosis[] = [];
  for (const source of sources.filter(({ role }) => role === 'baseline')) {
    const seen = await read(source);
    if (seen) absorb(now, facts, seen);
    if (seen?.kind === 'gap')
      gaps.push({
        level: 'warn',
        topic,
        text: `the past of ${source.name} cannot be read: ${seen.detail}`,
        next: seen.next,
      });
  }
  const baseline = baselineOf(now, facts);
  return { lines: [...gaps, resolution(policy, baseline)], exists: baseline.main !== null };
}
