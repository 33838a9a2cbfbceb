// The routes that a claim names, as in "/refund works in prod".
import { fitsPath, normalPath } from './paths.js';

const ROUTE = /(?<=^|[\s("'`*“‘])(?:https?:\/\/([^\s/]+))?(\/[\p{L}\d_:{<.][\p{L}\d_:{}<>.*~%@/-]*)/gu;
/** A path on a disk, or a pattern between slashes. */
const NO_ROUTE =
  /^\/(etc|usr|var|tmp|opt|srv|mnt|proc|dev|root|home|Users|work|workspace)\/|\.([cm]?[jt]sx?|py|rb|go|rs|java|sh|md|ya?ml|toml|conf|log|sock)$/;

const isOnHost = (hosts: string[], host: string | undefined): boolean => host === undefined || hosts.includes(host);

/** A whole URL names a route only on one of `hosts`: any other is a link. */
export function routesIn(claim: string, hosts: string[]): string[] {
  const paths = [...claim.matchAll(ROUTE)]
    .filter(([, host]) => isOnHost(hosts, host))
    .map(([, , path = '']) => normalPath(path.replace(/(?:[.:]|\*\*)+$/, '')));
  return [...new Set(paths.filter((path) => path.length > 1 && !NO_ROUTE.test(path)))];
}

/** Either may be a template, such as `/orders/:id`. */
export const isOnRoute = (route: string, path: string): boolean =>
  fitsPath(route, path) || (!path.includes('*') && fitsPath(path, route));

/** Whether a check's command has a URL with this route. */
export const commandVisits = (route: string, command: string): boolean =>
  [...command.matchAll(/(?:https?:\/\/[^\s/]+|\$\{?\w+\}?"?)(\/[^\s"'?;|&)]*)/g)].some(([, path = '']) =>
    isOnRoute(route, normalPath(path)),
  );
