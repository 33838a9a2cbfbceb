// What the traffic criterion says about 4xx answers, and about routes that are no longer reached.
import { type Change, refusalsIn, refusedShareOf } from '../comparison/parts.js';
import { countBy, type Refusal, refusedCount } from '../comparison/refusals.js';
import { refusedIn, trafficOf } from '../comparison/traffic.js';
import { baselineOf } from '../facts/baseline.js';
import { comparisonOf } from '../facts/comparison.js';
import { isEnough, type Served, servedSoFar } from '../facts/served.js';
import { applies } from '../rules.js';
import { list, number, percent, plural } from '../words.js';
import type { Case, Shortfall } from './finding.js';

/** A baseline shows "the same" if its share of 4xx answers is at most this many points lower. */
const SAME_SHARE = 0.15;

/** Until there are this many, too little traffic is the better explanation. */
const FEWEST_REFUSED = 10;

const mostFirst = <Key>(counts: Map<Key, number>): [Key, number][] => [...counts].sort(([, a], [, b]) => b - a);

const describeRefusals = (refusals: Refusal[]): string =>
  list(
    mostFirst(countBy(refusals, ({ status, path }) => `${status}${path === null ? '' : ` on ${path}`}`)).map(
      ([what, count]) => `${what} (${number(count)})`,
    ),
  );

function mostlyRefused({ policy, facts }: Case, reproduce: string): Shortfall | false {
  const { after, refusals } = comparisonOf(policy, facts);
  const now = refusedShareOf(after, refusals.after);
  if (2 * now.bad <= now.requests || !applies(policy, 'refusalsCount')) return false;
  if (now.bad < FEWEST_REFUSED && !isEnough(policy, servedSoFar(policy, facts))) return false;
  const past = baselineOf(policy, facts).detailed?.traffic;
  const usual = past && refusedShareOf(past, refusals.before);
  if (usual && usual.bad / usual.requests >= now.bad / now.requests - SAME_SHARE) return false;
  const [[status] = [400]] = mostFirst(countBy(refusals.after, (one) => one.status));
  const summary = `${number(now.bad)} of ${plural(now.requests, 'real request')} got a 4xx answer: ${describeRefusals(refusals.after)}`;
  return {
    status: 'unproven',
    reason: 'client_errors',
    summary,
    next: `Check that users can sign in and reach these routes. If such answers are normal here, set traffic.accept4xx: [${status}].`,
    reproduce,
    waiting: 'mostly 4xx answers',
  };
}

function rising({ part, name, sample, normal, isShown }: Change, refusals: Refusal[], reproduce: string): Shortfall {
  const own = refusals.filter(
    ({ status, path, isUsers }) => isUsers && (part === 'status' ? String(status) : path) === name,
  );
  const what = part === 'status' ? `got a ${name}` : `to ${name} got a 4xx answer`;
  const summary = `${number(sample.bad)} of ${plural(sample.requests, 'request')} ${what}, against ${percent(normal.rate)} before: ${describeRefusals(own)}`;
  return {
    status: isShown ? 'fail' : 'unproven',
    reason: 'client_errors',
    summary,
    next: `${isShown ? 'Roll back' : 'More requests would show whether this is chance: run again with a longer --timeout'}. If these answers are intended, list their status in traffic.accept4xx.`,
    reproduce,
    waiting: summary,
  };
}

export function refusalShortfalls(trial: Case, reproduce: string): (Shortfall | false)[] {
  const { policy, facts } = trial;
  if (!policy.compare) return [mostlyRefused(trial, reproduce)];
  const { refused, refusals, vanished } = comparisonOf(policy, facts);
  const gone = list(vanished.map(({ name, share }) => `${name} (${percent(share)} of the requests before)`));
  return [
    ...refused.map((change) => rising(change, refusals.after, reproduce)),
    mostlyRefused(trial, reproduce),
    vanished.length > 0 && {
      status: 'unproven',
      reason: 'route_vanished',
      summary: `no request has succeeded on ${gone}`,
      next: 'Check that the links and calls that lead there still work. If the route was removed on purpose, add it to traffic.ignorePaths.',
      reproduce,
      waiting: `requests to ${list(vanished.map(({ name }) => name))}`,
    },
  ];
}

/** All 4xx answers by status, and the notes about them. */
export function refusalEvidence(
  { policy, facts }: Case,
  served: Served,
): { byStatus: Record<string, number>; notes: string[] } {
  const after = served === servedSoFar(policy, facts) ? comparisonOf(policy, facts).after : trafficOf(served.entries);
  const refusals = refusalsIn(
    baselineOf(policy, facts).detailed?.traffic ?? null,
    after,
    policy.traffic.accept4xx ?? [],
  );
  const statuses = mostFirst(after.all.refused);
  const [all, counted] = [refusedIn(after.all), refusedCount(refusals.after)];
  const rest = all > counted ? `; ${number(all - counted)} of them are scanners' or accepted` : '';
  const shown = list(
    statuses.map(([status, count]) => `${status} (${number(count)})`),
    5,
  );
  return {
    byStatus: Object.fromEntries(statuses),
    notes: all > 0 ? [`4xx answers, besides these requests: ${shown}${rest}`] : [],
  };
}
