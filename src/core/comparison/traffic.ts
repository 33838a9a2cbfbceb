// The requests of one release, or of one slice of the past, by route.
import { joinDurations } from '../durations.js';
import { isClientError, isGood, isServerError } from '../facts/requests.js';
import { addTo, getOrCreate, sumOf } from '../numbers.js';
import type { Durations, Row } from '../observations.js';
import { OTHER_PATHS } from '../paths.js';

export interface RouteTraffic {
  good: number;
  failed: number;
  /** 4xx answers, by status. */
  refused: Map<number, number>;
  durations: Durations;
}

export interface Traffic {
  all: RouteTraffic;
  /** Null stands for requests whose path is not known. */
  routes: Map<string | null, RouteTraffic>;
}

export const noRouteTraffic = (): RouteTraffic => ({ good: 0, failed: 0, refused: new Map(), durations: [] });

export const refusedIn = ({ refused }: RouteTraffic): number => sumOf(refused.values(), (count) => count);
export const requestsIn = (route: RouteTraffic): number => route.good + route.failed + refusedIn(route);

/** Whether a name is one route's, and not that of all the rest, or of the requests that matched none. */
export const isRoute = (path: string | null): path is string =>
  path !== null &&
  path !== OTHER_PATHS &&
  !/^(…|\/?\*+|\W*(un(matched|known|named)|not.?found|no.?route|none|other)\b.*|)$/i.test(path);

export function trafficOf(rows: Row[]): Traffic {
  const traffic: Traffic = { all: noRouteTraffic(), routes: new Map() };
  for (const row of rows) {
    for (const into of [traffic.all, getOrCreate(traffic.routes, row.path, noRouteTraffic)]) {
      if (isGood(row)) into.good += row.count;
      else if (isServerError(row)) into.failed += row.count;
      else if (isClientError(row)) addTo(into.refused, Number(row.status), row.count);
      else if (row.durations) into.durations.push(...row.durations);
    }
  }
  for (const one of [traffic.all, ...traffic.routes.values()]) one.durations = joinDurations([one.durations]);
  return traffic;
}
