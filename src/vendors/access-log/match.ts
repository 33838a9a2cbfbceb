// `accessLog.match`: picks one service's lines from a shared log.
import { fitsGlob } from '../../core/glob.js';
import { given, type Line } from './line.js';
import { getterOf } from './values.js';

const MOST_ROUTES = 1000;
const BACKEND_NAMES = [
  'backend',
  'upstream',
  'proxy_upstream_name',
  'upstream_cluster',
  'cluster',
  'router',
  'service',
];
const ADDRESS_NAMES = ['upstream', 'upstream_addr', 'upstream_host'];
const HOST_NAMES = ['host', 'authority'];

/** A line's own field of that name, or else what its format has for a backend, an address or a host. */
function valuesOf(name: string): (line: Line) => string[] {
  const get = getterOf(name);
  return (line) => {
    const own = line.values && get(line.values)?.toString();
    const host = HOST_NAMES.includes(name) ? (own ?? line.host ?? /^https?:\/\/([^/]+)/.exec(line.target)?.[1]) : '';
    return [
      own,
      own === undefined && BACKEND_NAMES.includes(name) ? line.backend : undefined,
      own === undefined && ADDRESS_NAMES.includes(name) ? line.address : undefined,
      host || undefined,
      host?.toLowerCase().replace(/:\d+$/, '') || undefined,
    ].filter((value) => value !== undefined);
  };
}

/** Where the proxy sent a request, as far as it knows that even when no upstream is up. */
const routeOf = (line: Line): string | undefined => line.values?.RouterName?.toString() ?? line.backend ?? line.host;

/** Takes the lines of one log in order, and says whether each is this service's. */
export function lineMatcher(match: Record<string, string>): (line: Line) => boolean {
  const filters = Object.entries(match).map(([name, wanted]) => ({ read: valuesOf(name), wanted }));
  if (filters.length === 0) return () => true;
  const routes = new Set<string>();
  return (line) => {
    const route = routeOf(line);
    // With no upstream up, a proxy's 503 leaves out the very field that `match` may name.
    const isOurOutage = line.status >= 500 && route !== undefined && routes.has(route);
    const matches = filters.every(({ read, wanted }) => {
      const values = read(line);
      if (values.some((value) => value === wanted || (wanted.includes('*') && fitsGlob(wanted, value)))) return true;
      return isOurOutage && !line.address && !values.some((value) => given(value) && value !== route);
    });
    if (matches && route !== undefined && routes.size < MOST_ROUTES) routes.add(route);
    return matches;
  };
}
