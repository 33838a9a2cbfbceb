import { fitsPath, normalPath } from '../paths.js';
import { isClientError } from '../rows.js';
import { type Endpoint, isRoute, type Stretch, type Traffic, trafficOf } from './endpoints.js';
import { type Bin, type Clock, hold, type Limit, type Rule, type Standing } from './limit.js';
import {
  clientErrors,
  isRedirect,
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
import { addRows, binsOf, filled, mixOf, type Reference, standardOf, totalOn } from './standard.js';
import { scannedIn } from './strays.js';
import { type Usual, usualOf } from './usual.js';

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
/** With fewer good answers in the baseline, an endpoint may be one that only a scanner has asked for. */
const KNOWN_TO_WORK = 3;
const FEWEST_TO_TEST = 3;
/** What has no past of its own to be held to needs so many times the bad requests. A 5xx is bad on any endpoint. */
const TIMES_WITHOUT_PAST = 4;
/** `compare.changed` takes a route or a pattern, with or without a method. */
const isChanged = (changed: string[], { method, route }: Endpoint): boolean =>
  route !== null &&
  changed.some((pattern) => {
    const [, verb, path = ''] = /^(?:(\S+) +)?(.*)$/.exec(pattern) ?? [];
    return (!verb || !method || verb.toUpperCase() === method) && fitsPath(normalPath(path), route);
  });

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
  /** Without the 4xx answers that count neither way: see strays.ts. */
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
    const [isNew, reference] = [own === undefined, own === undefined ? standard.other() : own];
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
