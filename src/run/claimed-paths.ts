import type { Config } from '../config/schema.js';
import { commandVisits, isOnRoute, routesIn } from '../core/claimed-routes.js';
import { fitsPath, normalPath } from '../core/paths.js';
import { pathOf } from '../kit/own-requests.js';
import { routeOf } from '../kit/traffic/routes.js';

/** What a claim adds to `traffic.paths`: one real request for each route of it that nothing in the config covers. */
export function claimedPaths(claim: string, { probes, checks, traffic }: Config): Record<string, number> {
  const required = checks.filter((check) => check.required);
  const requests = required.flatMap(({ http = [], status }) =>
    http.map((step, index) => (status && index === http.length - 1 ? { ...step, status } : step)),
  );
  const covered = [...probes, ...requests]
    .filter(({ status = [] }) => status.every((code) => code < 400))
    .map(({ url }) => pathOf(url))
    .concat(Object.keys(traffic.paths).map(normalPath));
  // An ignored path is never counted, so waiting for it would not end.
  const isIgnored = (route: string): boolean => traffic.ignorePaths.some((path) => fitsPath(normalPath(path), route));
  const isCovered = (route: string): boolean =>
    covered.some((path) => isOnRoute(route, path)) || required.some(({ cmd = '' }) => commandVisits(route, cmd));
  const routes = routesIn(
    claim,
    probes.map(({ url }) => new URL(url).host),
  );
  return Object.fromEntries(
    routes.filter((route) => !isCovered(route) && !isIgnored(route)).map((route) => [routeOf(route), 1]),
  );
}
