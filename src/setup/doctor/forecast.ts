// What a run will need, going by the release that is running now.
import type { Config } from '../../config/schema.js';
import { allowedRate } from '../../core/comparison/tests.js';
import { MINUTE_MS } from '../../core/numbers.js';
import type { Advice } from '../../core/policy.js';
import { outlook, upperBound } from '../../core/statistics.js';
import { duration, number, percent, plural } from '../../core/words.js';
import { type Diagnosis, type Load, risk } from '../../kit/diagnosis.js';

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

/** A budget of at least twice the present rate: a closer one takes very many requests to show. */
export function suggestBudget(
  config: Config,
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
  if (config.compare && hasBaseline)
    return [{ level: 'ok', topic, text: `${seen}, and the next will be compared with it` }];
  const { confidence } = errors;
  const perMs = Math.max(0, paceOf(config, counted, tracked)) / MINUTE_MS;
  const requestsFor = (budget: number): number =>
    outlook({ requests: 1e-9, bad: rate * 1e-9 }, { budget, confidence })?.more ?? Infinity;
  const needs = (budget: number): string => `about ${number(requestsFor(budget))} requests`;
  if (errors.budget !== undefined && errors.budget >= 2 * rate) {
    const text = `${seen}; the budget of ${percent(errors.budget)} takes ${needs(errors.budget)}`;
    if (requestsFor(errors.budget) <= perMs * (timeout - tracker.settle)) return [{ level: 'ok', topic, text }];
    return [risk(topic, text, 'That many will not arrive in time. Raise `timeout` or errors.budget.')];
  }
  if (config.compare && allowedRate(0, config.compare.errors) >= 2 * rate)
    return [{ level: 'ok', topic, text: `${seen}, which a first run allows` }];
  const expected = rate * Math.max(traffic.minRequests, perMs * (stableFor + tracker.settle));
  if (errors.budget === undefined && Math.max(1, 2 * expected) < (errors.max ?? 0))
    return [{ level: 'ok', topic, text: `${seen}, so a run should stay within errors.max` }];
  const budget = BUDGETS.find((one) => one >= Math.max(2 * rate, upperBound(worst, confidence)));
  const setting = (share: number): string =>
    config.compare
      ? `There is no baseline yet, so pass --budget ${percent(share)} to the first run`
      : `Set compare: true. Or set errors.budget: ${percent(share)}`;
  const next = budget
    ? `${setting(budget)}. At this error rate, showing it takes ${needs(budget)}.`
    : 'No budget would mean much at this rate. Fix the errors, or list them in errors.ignoreIssues.';
  return [risk(topic, `${seen}, so a release like it is unlikely to verify`, next)];
}
