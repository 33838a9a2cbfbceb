// Compares each route, and each 4xx status, with the baseline.
import type { Sample } from '../statistics.js';
import { burstOf, type Normal, normalOf } from './normal.js';
import { countBy, type Refusal, refusalsOf, refusedCount } from './refusals.js';
import { burstOnRoute, isMuchWorse, isSuspicious, type Part } from './tests.js';
import { isRoute, noRouteTraffic, type RouteTraffic, requestsIn, type Traffic } from './traffic.js';

/** One client that retries makes many 4xx answers in a row. */
const LEAST_BURST_OF_REFUSALS = 10;
/** A route is busy with this share of the good requests, in half of the baseline's slices. */
const BUSY_SHARE = 0.02;
/** It is missed once it should have had this many. */
const DUE_REQUESTS = 6;

const NO_ERRORS = normalOf({ requests: Number.MAX_SAFE_INTEGER, bad: 0 }, 1);

export interface Change {
  part: Part;
  /** A route, or a status. */
  name: string;
  sample: Sample;
  normal: Normal;
  /** Shown to be much worse. Otherwise it only holds a pass up. */
  isShown: boolean;
  /** The baseline does not have this route, so `normal` is that of the whole service. */
  isNew?: boolean;
}

export interface Before {
  traffic: Traffic;
  slices: Traffic[];
  /** The service's usual rate of 5xx answers, which a new route is held to. */
  failed: Normal;
}

type Candidate = Omit<Change, 'isShown'>;

function changesAmong(candidates: Candidate[], confidence: number): Change[] {
  return candidates
    .map((one) => ({ ...one, isShown: isMuchWorse(one.sample, one.normal, one.part, candidates.length, confidence) }))
    .filter(({ isShown, sample, normal, part }) => isShown || isSuspicious(sample, normal, part))
    .sort((a, b) => Number(b.isShown) - Number(a.isShown) || b.sample.bad - a.sample.bad);
}

const routesOf = ({ routes }: Traffic): [string, RouteTraffic][] =>
  [...routes].filter((entry): entry is [string, RouteTraffic] => isRoute(entry[0]));

const failuresOn = (route: RouteTraffic = noRouteTraffic()): Sample => ({
  requests: requestsIn(route),
  bad: route.failed,
});

export function failingRoutes(before: Before, after: Traffic, confidence: number): Change[] {
  const candidates = routesOf(after).map(([name, route]): Candidate => {
    const [sample, usual] = [failuresOn(route), failuresOn(before.traffic.routes.get(name))];
    const share =
      usual.requests > 0 ? usual.requests / requestsIn(before.traffic.all) : sample.requests / requestsIn(after.all);
    const ownBurst = sample.bad > 0 ? burstOf(before.slices.map(({ routes }) => failuresOn(routes.get(name)))) : 1;
    const burst = Math.max(ownBurst, burstOnRoute(before.failed.burst, share));
    return {
      part: 'routeErrors',
      name,
      sample,
      normal: normalOf(usual.requests > 0 ? usual : before.failed, burst),
      isNew: usual.requests === 0,
    };
  });
  return changesAmong(candidates, confidence);
}

/** With no past of its own, a route that mostly fails may always have. That holds a pass up, and fails nothing. */
export function doubtfulRoutes(usual: Normal | null, after: Traffic): Change[] {
  const normal = usual ?? NO_ERRORS;
  return routesOf(after)
    .map(
      ([name, route]): Change => ({
        part: 'routeErrors',
        name,
        sample: failuresOn(route),
        normal,
        isShown: false,
        isNew: true,
      }),
    )
    .filter(({ sample, part }) => isSuspicious(sample, normal, part));
}

export interface Refusals {
  before: Refusal[];
  after: Refusal[];
}

export function refusalsIn(before: Traffic | null, after: Traffic, accepted: number[]): Refusals {
  const works = (path: string): boolean => [before, after].some((traffic) => traffic?.routes.get(path)?.good);
  return { before: before ? refusalsOf(before, works, accepted) : [], after: refusalsOf(after, works, accepted) };
}

/** The share of the real requests that got a 4xx. */
export const refusedShareOf = ({ all }: Traffic, refusals: Refusal[]): Sample => ({
  requests: all.good + all.failed + refusedCount(refusals),
  bad: refusedCount(refusals),
});

/** Only users' 4xx answers are compared: a scanner that has found the service is no fault of a release. */
export function risingRefusals(before: Traffic, after: Traffic, refusals: Refusals, confidence: number): Change[] {
  const [usual = [], now = []] = [refusals.before, refusals.after].map((all) => all.filter(({ isUsers }) => isUsers));
  const usualRequests = refusedShareOf(before, usual).requests;
  const usualOf = { status: countBy(usual, ({ status }) => status), path: countBy(usual, ({ path }) => path) };
  const statuses = [...countBy(now, ({ status }) => status)].map(
    ([status, bad]): Candidate => ({
      part: 'status',
      name: String(status),
      sample: { requests: refusedShareOf(after, now).requests, bad },
      normal: normalOf({ requests: usualRequests, bad: usualOf.status.get(status) ?? 0 }, LEAST_BURST_OF_REFUSALS),
    }),
  );
  const routes = [...countBy(now, ({ path }) => path)].flatMap(([name, bad]): Candidate[] => {
    const [was, is] = [before.routes.get(name), after.routes.get(name)];
    if (name === null || !was || !is) return [];
    const normal = normalOf({ requests: requestsIn(was), bad: usualOf.path.get(name) ?? 0 }, LEAST_BURST_OF_REFUSALS);
    return [{ part: 'routeRefusals', name, sample: { requests: requestsIn(is), bad }, normal }];
  });
  return [...changesAmong(statuses, confidence), ...changesAmong(routes, confidence)];
}

/** Busy routes that no request has reached, with their share of the good requests before. */
export function vanishedRoutes(before: Before, after: Traffic): { name: string; share: number }[] {
  return routesOf(before.traffic)
    .map(([name, { good }]) => ({ name, share: good / before.traffic.all.good }))
    .filter(
      ({ name, share }) =>
        share >= BUSY_SHARE &&
        share * after.all.good >= DUE_REQUESTS &&
        !after.routes.get(name)?.good &&
        !after.routes.get(name)?.failed,
    )
    .filter(
      ({ name }) => 2 * before.slices.filter(({ routes }) => routes.get(name)?.good).length >= before.slices.length,
    )
    .sort((a, b) => b.share - a.share);
}
