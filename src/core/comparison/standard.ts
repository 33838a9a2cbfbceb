// What each measure was in the baseline: on each endpoint, on the whole service, and on any mix of its endpoints.
import { countIn, joinHistograms, withoutSmallest } from '../histogram.js';
import { getOrCreate } from '../numbers.js';
import type { Row } from '../observations.js';
import type { Sample } from '../statistics.js';
import { durationsOf, type Endpoint, type Entry, requestsIn, type Traffic, trafficOf } from './endpoints.js';
import { addBin, type Bin, emptyBin, sumBins } from './limit.js';
import { isStream, type Measure, type Scope, type Scorer, SERVER_ERRORS } from './measures.js';
import { boundsOf, burstOf, rateOf, type Usual, usualOf } from './usual.js';

/** An endpoint's own rate counts as much as the service's once it has had this many requests. */
const WEIGHT_OF_SERVICE = 3;
/** An endpoint with no past may be a slow one by nature. So it is held to this slowest share of the service's answers. */
const SLOWEST_OF_SERVICE = 0.05;

const NO_TIME = { from: 0, until: 0 };

export function totalOn({ rows }: Endpoint, score: Scorer): Bin {
  const total = emptyBin(NO_TIME);
  for (const row of rows) score(row, total);
  return total;
}

/** Adds an endpoint's rows to bins that are by the index of their stretch, with what its usual `rate` explains of them. */
export function addRows(bins: Bin[], traffic: Traffic, { rows, places }: Endpoint, score: Scorer, rate = 0): Bin[] {
  let index = 0;
  for (const row of rows) {
    const place = places[index++] ?? 0;
    const bin = bins[place] ?? emptyBin(traffic.stretches[place] ?? NO_TIME);
    const { requests } = bin;
    score(row, bin);
    bin.expected += rate * (bin.requests - requests);
    bins[place] = bin;
  }
  return bins;
}

export const filled = (bins: Bin[]): Bin[] => bins.filter(({ sureRequests }) => sureRequests > 0);

export const binsOf = (traffic: Traffic, endpoint: Endpoint, score: Scorer): Bin[] =>
  filled(addRows([], traffic, endpoint, score));

export interface Reference {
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
  other(): Reference | null;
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
    const bins = score && isEnough ? addRows([], before, endpoint, score) : [];
    const total = sumBins(filled(bins));
    return score && total.requests >= measure.ownPast ? { endpoint, score, bins, total } : [];
  });
  const whole = sumBins(scored.map(({ total }) => total));
  const rateFor = ({ requests, bad }: Sample): number =>
    (bad + WEIGHT_OF_SERVICE * rateOf(whole)) / (requests + WEIGHT_OF_SERVICE);
  const all: Bin[] = [];
  for (const { bins, total } of whole.bad > 0 ? scored : []) {
    const rate = rateFor(total);
    bins.forEach((bin, place) => {
      const sum = addBin(all[place] ?? emptyBin(bin), bin);
      sum.expected += rate * bin.requests;
      all[place] = sum;
    });
  }
  const service = usualOf(whole, burstOf(filled(all)));
  for (const { endpoint, score, bins, total } of scored) {
    // A burst of the service falls only in part on one of its endpoints.
    const ofService = 1 + ((service.burst - 1) * total.requests) / whole.requests;
    const burst = Math.max(
      total.bad > 1 ? burstOf(filled(bins).map(({ requests, bad }) => ({ requests, bad }))) : 1,
      ofService,
    );
    const usual = usualOf(total, burst);
    // A few requests without a bad one are no worse a past than none at all.
    const isClean = total.bad === 0 && boundsOf({ ...service, burst }, total).high < boundsOf(usual, total).high;
    own.set(endpoint.key, {
      ...{ score, requests: total.requests, rate: rateFor(total) },
      usual: isClean ? { ...service, burst, rate: 0 } : usual,
    });
  }
  let other: Reference | null | undefined;
  const forNewEndpoints = (): Reference | null => {
    if (other !== undefined) return other;
    const score = whole.requests > 0 ? measure.scorerFor(rowsForNewEndpoints(before, measure, scope)) : null;
    other = score && { score, requests: 0, usual: service, rate: service.rate };
    return other;
  };
  return { service, own, other: forNewEndpoints };
}

const standards = new WeakMap<Traffic, Map<string, Standard>>();

export function standardOf(before: Traffic, measure: Measure, scope: Scope): Standard {
  const kept = standards.get(before) ?? new Map<string, Standard>();
  standards.set(before, kept);
  const key = `${measure.name} ${measure.status} ${measure.name === 'time' && scope}`;
  return getOrCreate(kept, key, () => measureBefore(before, measure, scope));
}

/** The usual rate of these endpoints' requests, with as many requests as would make it as sure as it is. */
export function mixOf({ service, own }: Standard, requests: Iterable<[string, number]>): Usual {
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
