// Holds each endpoint to its own past, and the whole service to the past of the same mix of endpoints.
import { countIn, joinHistograms, withoutSmallest } from '../histogram.js';
import { getOrCreate } from '../numbers.js';
import type { Row } from '../observations.js';
import { fitsPath, normalPath } from '../paths.js';
import { CLIENT_GAVE_UP, isClientError, isGood } from '../rows.js';
import type { Sample } from '../statistics.js';
import {
  durationsOf,
  type Endpoint,
  type Entry,
  isRoute,
  requestsIn,
  type Stretch,
  scannedIn,
  type Traffic,
  trafficOf,
} from './endpoints.js';
import { type Bin, type Clock, emptyBin, hold, type Limit, type Rule, type Standing, sumBins } from './limit.js';
import {
  clientErrors,
  isRedirect,
  isStream,
  type Measure,
  redirects,
  responseTimes,
  type Scope,
  type Scorer,
  SERVER_ERRORS,
  STREAM_MS,
  sizes,
  slowestAnswers,
} from './measures.js';
import { missedEndpoints } from './reach.js';
import { boundsOf, burstOf, rateOf, type Usual, usualOf } from './usual.js';

export interface Settings {
  confidence: number;
  /** How many times as slow the answers may be. Null if their times are not compared. */
  latency: number | null;
  changed: string[];
  accept4xx: number[];
}

/** How a measure stands on one endpoint, or on the whole service. */
export interface Deviation extends Standing {
  measure: Measure['name'];
  status?: number;
  whenOver: Measure['whenOver'];
  endpoint: Endpoint | null;
  /** Null if there is nothing to compare with. */
  usual: Usual | null;
  /** The endpoint has no past of its own, so `usual` is the whole service's. */
  isNew?: boolean;
  /** For the whole service: the endpoints that add most to it. */
  worst?: Endpoint[];
}

/** Each measure gets this share of the doubt, half for the service and half for its endpoints. The error rate has the rest. */
const SHARE_OF_DOUBT = 0.1;
/** An endpoint's own rate counts as much as the service's once it has had this many requests. */
const WEIGHT_OF_SERVICE = 3;
/** With fewer good answers in the baseline, an endpoint may be one that only a scanner has asked for. */
const KNOWN_TO_WORK = 3;
const FEWEST_TO_TEST = 3;
/** What has no past of its own to be held to needs so many times the bad requests. A 5xx is bad on any endpoint. */
const TIMES_WITHOUT_PAST = 4;
/** An endpoint with no past may be a slow one by nature. So it is held to this slowest share of the service's answers. */
const SLOWEST_OF_SERVICE = 0.05;

const NO_TIME = { from: 0, until: 0 };

function totalOn({ rows }: Endpoint, score: Scorer): Bin {
  const total = emptyBin(NO_TIME);
  for (const row of rows) score(row, total);
  return total;
}

/** Adds an endpoint's rows to bins that are by the index of their stretch, with what its usual `rate` explains of them. */
function addRows(bins: Bin[], traffic: Traffic, { rows, places }: Endpoint, score: Scorer, rate = 0): Bin[] {
  for (const [index, row] of rows.entries()) {
    const place = places[index] ?? 0;
    const bin = bins[place] ?? emptyBin(traffic.stretches[place] ?? NO_TIME);
    const { requests } = bin;
    score(row, bin);
    bin.expected += rate * (bin.requests - requests);
    bins[place] = bin;
  }
  return bins;
}

const filled = (bins: Bin[]): Bin[] => bins.filter(({ sureRequests }) => sureRequests > 0);

const binsOf = (traffic: Traffic, endpoint: Endpoint, score: Scorer): Bin[] =>
  filled(addRows([], traffic, endpoint, score));

interface Reference {
  score: Scorer;
  requests: number;
  usual: Usual;
  /** The endpoint's rate, drawn towards the service's where it has had few requests. */
  rate: number;
}

/** What one measure was in the baseline. An endpoint that sets no standard, such as a stream, has a null reference. */
interface Standard {
  service: Usual;
  own: Map<string, Reference | null>;
  /** For the endpoints without a past. */
  other: Reference | null;
}

function rowsForNewEndpoints(before: Traffic, measure: Measure, scope: Scope): Entry[] {
  const endpoints = [...before.endpoints.values()];
  if (measure.afterWarmUp === undefined) return endpoints.flatMap(({ rows }) => rows);
  const all = joinHistograms(endpoints.map(({ rows }) => durationsOf(rows)).filter((one) => !isStream(one)));
  const durations = scope === 'service' ? all : withoutSmallest(all, (1 - SLOWEST_OF_SERVICE) * countIn(all));
  return [{ route: null, status: null, count: 0, durations }];
}

function measureBefore(before: Traffic, measure: Measure, scope: Scope): Standard {
  const own = new Map<string, Reference | null>();
  const scored = [...before.endpoints.values()].flatMap((endpoint) => {
    const timed = measure.afterWarmUp === undefined ? undefined : countIn(durationsOf(endpoint.rows));
    const isEnough = (timed ?? requestsIn(endpoint)) >= measure.ownPast;
    const score = isEnough || timed ? measure.scorerFor(endpoint.rows) : null;
    if (!score && timed) own.set(endpoint.key, null);
    const total = score && isEnough && totalOn(endpoint, score);
    return score && total && total.requests >= measure.ownPast ? { endpoint, score, total } : [];
  });
  const whole = sumBins(scored.map(({ total }) => total));
  const rateFor = ({ requests, bad }: Sample): number =>
    (bad + WEIGHT_OF_SERVICE * rateOf(whole)) / (requests + WEIGHT_OF_SERVICE);
  const all: Bin[] = [];
  if (whole.bad > 0)
    for (const { endpoint, score, total } of scored) addRows(all, before, endpoint, score, rateFor(total));
  const service = usualOf(whole, burstOf(filled(all)));
  for (const { endpoint, score, total } of scored) {
    // A burst of the service falls only in part on one of its endpoints.
    const ofService = 1 + ((service.burst - 1) * total.requests) / whole.requests;
    const burst = Math.max(total.bad > 1 ? burstOf(binsOf(before, endpoint, score)) : 1, ofService);
    const usual = usualOf(total, burst);
    // A few requests without a bad one are no worse a past than none at all.
    const isClean = total.bad === 0 && boundsOf({ ...service, burst }, total).high < boundsOf(usual, total).high;
    own.set(endpoint.key, {
      ...{ score, requests: total.requests, rate: rateFor(total) },
      usual: isClean ? { ...service, burst, rate: 0 } : usual,
    });
  }
  const score = whole.requests > 0 ? measure.scorerFor(rowsForNewEndpoints(before, measure, scope)) : null;
  return { service, own, other: score && { score, requests: 0, usual: service, rate: service.rate } };
}

const standards = new WeakMap<Traffic, Map<string, Standard>>();

function standardOf(before: Traffic, measure: Measure, scope: Scope): Standard {
  const kept = standards.get(before) ?? new Map<string, Standard>();
  standards.set(before, kept);
  const key = `${measure.name} ${measure.status} ${measure.name === 'time' && scope}`;
  return getOrCreate(kept, key, () => measureBefore(before, measure, scope));
}

/** The usual rate of these endpoints' requests, with as many requests as would make it as sure as it is. */
function mixOf({ service, own }: Standard, requests: Iterable<[string, number]>): Usual {
  let [all, expected, variance, borrowed] = [0, 0, 0, 0];
  for (const [key, count] of requests) {
    const reference = own.get(key);
    const past = reference?.requests ?? 0;
    const weight = past / (past + WEIGHT_OF_SERVICE);
    all += count;
    expected += count * (reference?.rate ?? service.rate);
    variance += past > 0 ? (count * weight) ** 2 / past : 0;
    borrowed += count * (1 - weight);
  }
  if (all === 0) return service;
  const sure = Math.min(service.requests, all ** 2 / (variance + borrowed ** 2 / service.requests));
  return usualOf({ requests: sure, bad: (sure * expected) / all }, service.burst);
}

/** The baseline's rate of 5xx answers, had it served the same mix of endpoints as these rows. */
export function usualFailures(before: Traffic, rows: Row[]): Usual {
  const { endpoints } = trafficOf([{ from: 0, until: 0, rows }], before.showsMethods);
  const requests = [...endpoints].map(([key, { good, failed }]): [string, number] => [key, good + failed]);
  return mixOf(standardOf(before, SERVER_ERRORS, 'service'), requests);
}

/** `compare.changed` takes a route or a pattern, with or without a method. */
const isChanged = (changed: string[], { method, route }: Endpoint): boolean =>
  route !== null &&
  changed.some((pattern) => {
    const [, verb, path = ''] = /^(?:(\S+) +)?(.*)$/.exec(pattern) ?? [];
    return (!verb || !method || verb.toUpperCase() === method) && fitsPath(normalPath(path), route);
  });

const isOpenTab = ({ status, build }: Row, served: Set<string | undefined>): boolean =>
  status === 404 && build !== undefined && served.size > 0;

/** Without the 4xx answers that count neither way: scanners', open tabs', those of streams, and accepted ones. */
export function usersOf(before: Traffic | null, after: Traffic, accepted: number[]): Traffic {
  if (after.refused === 0) return after;
  const scanned = scannedIn(before, after, 'refused');
  const leftOut = new Set<Entry>();
  for (const endpoint of after.endpoints.values()) {
    if (endpoint.refused === 0) continue;
    const earlier = before?.endpoints.get(endpoint.key)?.rows ?? [];
    const buildsIn = (rows: Row[]): (string | undefined)[] => rows.filter(isGood).map(({ build }) => build);
    for (const row of endpoint.rows.filter(isClientError)) {
      // A tab that was opened before the deploy asks for the files of its own build.
      const builds =
        row.build === undefined
          ? []
          : [
              ...buildsIn(earlier).filter((build) => build === row.build),
              ...buildsIn(endpoint.rows).filter((build) => build !== row.build),
            ];
      const isLeftOut =
        accepted.includes(row.status ?? 0) ||
        scanned.has(endpoint) ||
        (row.status === 404 && row.route === null) ||
        isOpenTab(row, new Set(builds)) ||
        (row.status === CLIENT_GAVE_UP && isStream(durationsOf(earlier)));
      if (isLeftOut) leftOut.add(row);
    }
  }
  if (leftOut.size === 0) return after;
  const kept = after.stretches.map((stretch) => ({
    ...stretch,
    rows: stretch.rows.filter((row) => !leftOut.has(row)),
  }));
  return trafficOf(kept, after.showsMethods);
}

/** An endpoint with no past whose answers are this long may be a stream. */
const withoutStreams =
  (score: Scorer): Scorer =>
  (row, bin) =>
    score(
      (row.durations?.at(-1)?.[0] ?? 0) < STREAM_MS
        ? row
        : { ...row, durations: row.durations?.filter(([over]) => over < STREAM_MS) },
      bin,
    );

interface Pair {
  before: Traffic;
  /** Without the 4xx answers that count neither way: see `usersOf`. */
  after: Traffic;
  settings: Settings;
  clock: Clock;
}

function holdMeasure({ before, after, settings, clock }: Pair, measure: Measure, scope: Scope): Deviation[] {
  const standard = standardOf(before, measure, scope);
  const mayChange = settings.changed.length > 0 && (measure.name === '4xx' || measure.whenOver === 'unproven');
  const scanned = measure.name === '5xx' ? scannedIn(before, after, 'failed') : undefined;
  const scored: {
    endpoint: Endpoint;
    reference: Reference;
    score: Scorer;
    total: Bin;
    isNew: boolean;
    canFail: boolean;
  }[] = [];
  for (const endpoint of after.endpoints.values()) {
    const own = standard.own.get(endpoint.key);
    const [isNew, reference] = [own === undefined, own === undefined ? standard.other : own];
    if (!reference || scanned?.has(endpoint) || (mayChange && isChanged(settings.changed, endpoint))) continue;
    if (isNew && (measure.name === 'slowest' || (measure.whenOver === 'unproven' && scope === 'endpoint'))) continue;
    // On an endpoint that never worked, a 404 says nothing, and any other 4xx is no reason to roll back.
    const worked = measure.name === '4xx' ? (before.endpoints.get(endpoint.key)?.good ?? 0) : Infinity;
    const canFail = worked >= KNOWN_TO_WORK;
    if (!canFail && (scope === 'service' || (measure.status === 404 && worked === 0))) continue;
    const score = isNew && measure.afterWarmUp !== undefined ? withoutStreams(reference.score) : reference.score;
    const total = totalOn(endpoint, score);
    if (total.sureRequests > 0) scored.push({ endpoint, reference, score, total, isNew, canFail });
  }
  // An endpoint with a request or two cannot fail, so it takes no share of the doubt.
  const tested = scored.filter(({ total }) => total.sureRequests > FEWEST_TO_TEST).length;
  const confidence = 1 - ((1 - settings.confidence) * SHARE_OF_DOUBT) / (scope === 'service' ? 1 : Math.max(1, tested));
  const { name, status, whenOver, afterWarmUp } = measure;
  const deviationOf = (
    bins: Bin[],
    usual: Usual,
    endpoint: Endpoint | null,
    isNew?: boolean,
    isWeak = isNew,
  ): Deviation => {
    const times = isWeak && name !== '5xx' ? TIMES_WITHOUT_PAST : 1;
    const limitFor = (sample: Bin): Limit => {
      const { suspect, ...limit } = measure.limitFor(usual, sample, confidence);
      return {
        ...limit,
        fewest: times * limit.fewest,
        suspect: suspect && { ...suspect, fewest: times * suspect.fewest },
      };
    };
    const rule: Rule = { afterWarmUp, limitFor };
    return { ...hold(bins, rule, clock), measure: name, status, whenOver, endpoint, usual, isNew };
  };
  if (scope === 'endpoint')
    return scored
      .filter(({ endpoint, total }) => total.bad > 1 && isRoute(endpoint.route))
      .map(({ endpoint, reference, score, isNew, canFail }) => {
        const bins = binsOf(after, endpoint, score).map((bin) => (canFail ? bin : { ...bin, sureBad: 0 }));
        return deviationOf(bins, reference.usual, endpoint, isNew, isNew || !canFail);
      });
  if (scored.length === 0) return [];
  const all: Bin[] = [];
  for (const { endpoint, score, reference } of scored) addRows(all, after, endpoint, score, reference.rate);
  const mix = mixOf(
    standard,
    scored.map(({ endpoint, total }) => [endpoint.key, total.requests]),
  );
  const deviation = deviationOf(filled(all), mix, null);
  if (deviation.state === 'under') return [deviation];
  const worst = scored
    .map(({ endpoint, total, reference }) => ({ endpoint, excess: total.bad - reference.rate * total.requests }))
    .filter(({ endpoint, excess }) => excess >= 1 && isRoute(endpoint.route))
    .sort((a, b) => b.excess - a.excess);
  return [{ ...deviation, worst: worst.map(({ endpoint }) => endpoint) }];
}

const byRoute = new WeakMap<Traffic, Traffic>();

/** The two sides by the same endpoints: by their routes alone, if one of them shows no methods. */
export function alike(before: Traffic, stretches: Stretch[]): { before: Traffic; after: Traffic } {
  const after = trafficOf(stretches, before.showsMethods);
  if (after.showsMethods || !before.showsMethods || after.endpoints.size === 0) return { before, after };
  const plain = byRoute.get(before) ?? trafficOf(before.stretches, false);
  byRoute.set(before, plain);
  return { before: plain, after };
}

/** With no past of its own, an endpoint that mostly fails may always have. That holds a pass up, and fails nothing. */
export function holdAlone(after: Traffic, usual: Usual | null, clock: Clock): Deviation[] {
  const [score, scanned] = [SERVER_ERRORS.scorerFor([]), scannedIn(null, after, 'failed')];
  const assumed = usual ?? usualOf({ requests: Number.MAX_SAFE_INTEGER, bad: 0 }, 1);
  const rule: Rule = { limitFor: (sample) => ({ ...SERVER_ERRORS.limitFor(assumed, sample, 1), fewest: Infinity }) };
  return [...after.endpoints.values()].flatMap((endpoint): Deviation | [] => {
    if (!score || endpoint.failed === 0 || !isRoute(endpoint.route) || scanned.has(endpoint)) return [];
    const standing = hold(binsOf(after, endpoint, score), rule, clock);
    return standing.state === 'under'
      ? []
      : { ...standing, measure: '5xx', whenOver: 'failed', endpoint, usual, isNew: true };
  });
}

/** Every measure but the whole service's error rate. Of the endpoints, only those that are not simply under their limits. */
export function compareTraffic(pair: Pair): Deviation[] {
  const { after, settings } = pair;
  const rows = after.stretches.flatMap((stretch) => stretch.rows);
  const statuses = new Set(rows.flatMap((row) => (isClientError(row) ? (row.status ?? []) : [])));
  const times = rows.some(({ durations }) => durations) ? settings.latency : null;
  const measuresFor = (scope: Scope): Measure[] => [
    ...(scope === 'endpoint' && after.failed > 0 ? [SERVER_ERRORS] : []),
    ...[...statuses].map((status) => clientErrors(status, scope)),
    ...(rows.some(isRedirect) ? [redirects(scope)] : []),
    ...(rows.some((row) => row.sizes) ? [sizes(scope)] : []),
    ...(times ? [responseTimes(times, scope)] : []),
    ...(times && scope === 'service' ? [slowestAnswers(times)] : []),
  ];
  const ofEndpoints = measuresFor('endpoint').flatMap((measure) => holdMeasure(pair, measure, 'endpoint'));
  return [
    ...ofEndpoints.filter(({ state }) => state !== 'under'),
    ...measuresFor('service').flatMap((measure) => holdMeasure(pair, measure, 'service')),
    ...missedEndpoints(pair.before, after)
      .filter(({ endpoint }) => !isChanged(settings.changed, endpoint))
      .map((missed): Deviation => ({ ...missed, measure: 'reach', whenOver: 'unproven' })),
  ];
}
