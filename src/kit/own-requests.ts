// How prodproof's own requests to the app are recognised and reported.
import { randomUUID } from 'node:crypto';
import type { Sent } from '../core/observations.js';
import { normalPath } from '../core/paths.js';

/** The query parameter that takes a probe past caches. */
export const CACHE_BUSTER = '_prodproof';

/** Its value tells this process's requests from those of other runs, and says when each was sent. */
const OURS = `${CACHE_BUSTER}=${randomUUID().slice(0, 6)}-`;
let sequence = 0;

export function pastCaches(address: string): URL {
  const url = new URL(address);
  url.search += `${url.search && '&'}${OURS}${Date.now().toString(36)}-${(sequence++).toString(36)}`;
  return url;
}

/** When this process sent the request with that path and query, if it did. */
export function sentAtOf(target: string): number | undefined {
  const time = /^([\da-z]+)-/.exec(target.split(OURS)[1] ?? '')?.[1];
  return time === undefined ? undefined : Number.parseInt(time, 36);
}

/** Java servers write the session into the path of a visitor who has no cookie. */
export const pathOf = (url: string | URL): string =>
  normalPath(new URL(url).pathname.replace(/;jsessionid=[^/]*/i, ''));

/** A request that is yet to go out, as if it had been answered well. */
export const announcement = (url: string | URL): Sent => ({ path: pathOf(url), status: 200, count: 1 });

/** What its announcement left out of a visit: redirects, and a 4xx or 5xx answer, which is subtracted by its status. */
export const beyondAnnouncement = (sent: Sent[]): Sent[] => sent.filter((one, hop) => hop > 0 || one.status >= 400);
