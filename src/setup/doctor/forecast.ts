// What a run will need, and what a comparison could tell, going by the release that is running.
import type { Config } from '../../config/schema.js';
import { durationsOf } from '../../core/comparison/endpoints.js';
import { absorb } from '../../core/facts/absorb.js';
import { type Baseline, baselineOf } from '../../core/facts/baseline.js';
import { allowedRate, isOutage, passTarget, riseOf } from '../../core/facts/error-rates.js';
import { noFacts } from '../../core/facts/state.js';
import { quantileOf } from '../../core/histogram.js';
import { MINUTE_MS } from '../../core/numbers.js';
import type { Advice, Policy, Rise } from '../../core/policy.js';
import { outlook, shownUnder, upperBound } from '../../core/statistics.js';
import { duration, number, percent, plural } from '../../core/words.js';
import { type Diagnosis, type Load, risk } from '../../kit/diagnosis.js';
import type { Inspection } from '../../run/inspect.js';

const BUDGETS = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];

/** Real requests a minute. `counted` is the traffic source's load, and `tracked` the tracker's. */
const paceOf = ({ traffic }: Config, counted: Load | undefined, tracked: Load | undefined): number =>
  counted ? (counted.perMinute ?? 0) : (tracked?.perMinute ?? 0) - traffic.backgroundPerMinute;

export function forecastTraffic(
  config: Config,
  { addTraffic }: Advice,
  counted: Load | undefined,
  tracked: Load | undefined,
): Diagnosis {
  const topic = 'traffic';
  const { traffic, timeout, tracker } = config;
  if (!counted && tracked?.perMinute === undefined) {
    return {
      level: 'FAIL',
      topic,
      text: 'there is no source of traffic: the tracker has no sessions',
      next: addTraffic,
    };
  }
  const perMinute = paceOf(config, counted, tracked);
  const basis = counted ? '' : ' (sessions, less traffic.backgroundPerMinute)';
  if (perMinute <= 0)
    return risk(
      topic,
      `no real traffic is arriving now${basis}, so a run would end unproven`,
      'Deploy while there are users. If they are only few, look for longer with --sample.',
    );
  const ms = (traffic.minRequests / perMinute) * MINUTE_MS;
  const text = `at ${perMinute < 10 ? perMinute.toFixed(1) : number(perMinute)} real ${config.probes.length > 0 ? 'requests' : 'jobs'} a minute${basis}, minRequests (${number(traffic.minRequests)}) takes about ${duration(ms)}`;
  if (ms + tracker.settle < timeout) return { level: 'ok', topic, text };
  return risk(
    topic,
    text,
    `With tracker.settle that is more than the timeout of ${duration(timeout)}. Raise it, or lower traffic.minRequests.`,
  );
}

/** Neither `errors.max` nor a budget takes the baseline's place. */
const isRateCompared = ({ errors }: Policy): boolean => errors.max === null && errors.budget === null;

/** A budget of at least twice the present rate: a closer one takes very many requests to show. */
export function suggestBudget(
  config: Config,
  policy: Policy,
  counted: Load | undefined,
  tracked: Load | undefined,
  hasBaseline: boolean,
): Diagnosis[] {
  const topic = 'errors';
  const { errors, traffic, timeout, stableFor, tracker } = config;
  // Without sessions, the last hour's events are set against an hour at the present rate.
  const events = tracked && { errors: tracked.errors, requests: tracked.requests || (counted?.perMinute ?? 0) * 60 };
  const loads = [counted, events].flatMap((load) =>
    load && load.requests >= 1 ? { requests: Math.round(load.requests), bad: load.errors } : [],
  );
  const [worst] = loads.sort((a, b) => b.bad / b.requests - a.bad / a.requests);
  if (!worst) return [];
  const rate = Math.min(1, worst.bad / worst.requests);
  const seen = `the running release has ${plural(worst.bad, 'error')} in ${plural(worst.requests, 'request')} (${percent(rate)})`;
  if (rate === 0) return [{ level: 'ok', topic, text: `${seen}, so it needs no error budget` }];
  if (isRateCompared(policy) && hasBaseline)
    return [{ level: 'ok', topic, text: `${seen}, and the next will be compared with it` }];
  const { confidence } = errors;
  const perMs = Math.max(0, paceOf(config, counted, tracked)) / MINUTE_MS;
  const requestsFor = (budget: number): number =>
    outlook({ requests: 1e-9, bad: rate * 1e-9 }, { budget, confidence }) ?? Infinity;
  const needs = (budget: number): string => `about ${number(requestsFor(budget))} requests`;
  if (errors.budget !== undefined && errors.budget >= 2 * rate) {
    const text = `${seen}; the budget of ${percent(errors.budget)} takes ${needs(errors.budget)}`;
    if (requestsFor(errors.budget) <= perMs * (timeout - tracker.settle)) return [{ level: 'ok', topic, text }];
    return [risk(topic, text, 'That many will not arrive in time. Raise `timeout` or errors.budget.')];
  }
  if (isRateCompared(policy) && allowedRate(0, riseOf(policy)) >= 2 * rate)
    return [{ level: 'ok', topic, text: `${seen}, which a first run allows` }];
  const expected = rate * Math.max(traffic.minRequests, perMs * (stableFor + tracker.settle));
  if (errors.budget === undefined && Math.max(1, 2 * expected) < (errors.max ?? 0))
    return [{ level: 'ok', topic, text: `${seen}, so a run should stay within errors.max` }];
  const budget = BUDGETS.find((one) => one >= Math.max(2 * rate, upperBound(worst, confidence)));
  const setting = (share: number): string =>
    isRateCompared(policy)
      ? `There is no baseline yet, so pass --budget ${percent(share)} to the first run`
      : `Compare with the release before, which is the default: remove ${config.compare ? `errors.${errors.budget === undefined ? 'max' : 'budget'}` : 'compare: false'}. Or set errors.budget: ${percent(share)}`;
  const next = budget
    ? `${setting(budget)}. At this error rate, showing it takes ${needs(budget)}.`
    : 'No budget would mean much at this rate. Fix the errors, or list them in errors.ignoreIssues.';
  return [risk(topic, `${seen}, so a release like it is unlikely to verify`, next)];
}

const topic = 'compare';
const SHOWN_SPAN_MS = 10 * MINUTE_MS;
const RISES = [0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50];

const points = (count: number): string => `${count} ${count === 1 ? 'point' : 'points'}`;

/** Whether a release just like the baseline would be shown to be within `rise` by this many requests. */
function resolves({ failed, errors }: Baseline, requests: number, rise: Rise, confidence: number): boolean {
  return [failed, errors].every((usual) => {
    const sample = { requests, bad: (usual?.rate ?? 0) * requests };
    return !usual || shownUnder(sample, passTarget(sample, usual, rise, confidence));
  });
}

function resolution(policy: Policy, baseline: Baseline): Diagnosis {
  const { main, detailed, failed, errors } = baseline;
  const allowed = riseOf(policy);
  if (!main || !failed || !errors) {
    const text = `no source has a past yet, so the first run ${isRateCompared(policy) ? `takes ${percent(allowedRate(0, allowed))} as its budget` : 'is held only to the fixed limits'}, and once verified is the baseline of the next`;
    return { level: 'ok', topic, text };
  }
  const seen = `${main.name} has ${plural(main.requests, 'request')} with ${percent(errors.rate)} errors${failed.burst >= 2 ? `, in bursts of about ${Math.round(failed.burst)}` : ''}`;
  if (isRateCompared(policy) && isOutage(policy, baseline, 'errors'))
    return risk(
      topic,
      `${seen}, which is taken for an outage and excuses nothing`,
      'Fix the errors, list them in errors.ignoreIssues, or set errors.budget.',
    );
  const perMs = main.requests / Math.max(1, main.until - main.from);
  const { confidence } = policy.errors;
  const smallestIn = (ms: number): number | undefined =>
    RISES.find((one) => resolves(baseline, perMs * ms, { points: one / 100 }, confidence));
  const smallest = smallestIn(SHOWN_SPAN_MS);
  const p95 = quantileOf(durationsOf(detailed?.traffic?.stretches.flatMap(({ rows }) => rows) ?? []), 0.95);
  const text = `${seen}. In 10 minutes it can resolve ${smallest ? `a rise of ${points(smallest)}` : 'no rise'}; ${p95 ? `p95 is now ${duration(p95)}` : 'it shows no response times'}`;
  const timeMs = Math.max(0, policy.timeoutMs - policy.tracker.settleMs);
  // A release without errors passes at minRequests, which the forecast has dealt with.
  if (!isRateCompared(policy) || errors.rate === 0 || resolves(baseline, perMs * timeMs, allowed, confidence))
    return { level: 'ok', topic, text };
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
