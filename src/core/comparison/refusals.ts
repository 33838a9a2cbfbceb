// Which 4xx answers users got, and which are scanners'.
import { addTo, sumOf } from '../numbers.js';
import { isRoute, type Traffic } from './traffic.js';

/** 404s on this many paths that never answer well are scattered, but for a path with over this share of them. */
const SCATTERED = { paths: 10, share: 0.2 };

export interface Refusal {
  path: string | null;
  status: number;
  count: number;
  /** It is on a route that is known to work, or is no 404 and the source shows no paths. */
  isUsers: boolean;
}

/** The 4xx answers that are not scanners' 404s, and not `accepted`. `works` tells the routes that have answered well. */
export function refusalsOf({ routes }: Traffic, works: (path: string) => boolean, accepted: number[]): Refusal[] {
  const all = [...routes].flatMap(([path, { refused }]) =>
    [...refused].map(([status, count]) => ({
      ...{ path, status, count },
      isUsers: path === null ? status !== 404 : isRoute(path) && works(path),
    })),
  );
  const strays = all.filter(({ status, isUsers }) => status === 404 && !isUsers);
  const total = sumOf(strays, ({ count }) => count);
  const isScanners = ({ path, status, count, isUsers }: Refusal): boolean =>
    status === 404 &&
    !isUsers &&
    (!isRoute(path) || (strays.length >= SCATTERED.paths && count <= SCATTERED.share * total));
  return all.filter((one) => !accepted.includes(one.status) && !isScanners(one));
}

export function countBy<Key>(refusals: Refusal[], keyOf: (refusal: Refusal) => Key): Map<Key, number> {
  const counts = new Map<Key, number>();
  for (const refusal of refusals) addTo(counts, keyOf(refusal), refusal.count);
  return counts;
}

export const refusedCount = (refusals: Refusal[]): number => sumOf(refusals, ({ count }) => count);
