// Gives the many paths of a service few names.
import { escapeRegExp } from '../../core/glob.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Row } from '../../core/observations.js';
import {
  isIgnored,
  isRuleAbove,
  isSamePath,
  mightHold,
  normalPath,
  OTHER_PATHS,
  PLACEHOLDER,
  wantedKeys,
} from '../../core/paths.js';
import type { Policy } from '../../core/policy.js';

const MOST_ROUTES = 1000;
/** A folder with more names than this in it holds slugs, not routes. */
const MOST_SIBLINGS = 400;
/** Paths that have only ever got a 4xx. Scanners make up any number of them. */
const MOST_REFUSED = 50;
const MOST_CACHED_PATHS = 20_000;
const LONGEST_NAME = 200;
/** Stands for all handlers that have no name of their own here. */
const OTHER_HANDLERS = '…';

/** A number or date, a UUID or hash, or a long token with a digit in it. */
const ID = /\/(?:\d[\d.-]*|(?=[a-f-]*\d)[\da-f-]{8,}|(?=[a-z_-]*\d)[\w-]{16,})(?=\/|$)/gi;

/** `/orders/81/items` is a request to the route `/orders/:id/items`. */
export const routeOf = (path: string): string => path.replace(ID, '/:id');

interface Named {
  path?: string;
  name?: string;
}

/** One instance must name all requests that are to be compared, since a name depends on what was seen before it. */
export class PathNames {
  #policy: Policy;
  #byPath = new Map<string, string | null>();
  #byKind = new Map<string, string>();
  #routes = new Set<string>();
  #siblings = new Map<string, number>();
  #refused = new Set<string>();
  /** Rules out most paths in one step, since a log can have a new one on every line. */
  #mayMatter: RegExp;
  /** A line of a log asks several times, for its path and for the name of that. */
  #last: Named = {};
  #lastName: Named = {};

  constructor(policy: Policy) {
    this.#policy = policy;
    const { ignorePaths, ownPaths, paths } = policy.traffic;
    const parts = ownPaths.flatMap((path) =>
      [...path.matchAll(/\//g)].flatMap(({ index }) => [path.slice(index), path.slice(0, index) || '/']),
    );
    const starts = [...ignorePaths, ...parts, ...Object.keys(paths).map(normalPath)].map((pattern) =>
      PLACEHOLDER.test(pattern) ? escapeRegExp(pattern.split(PLACEHOLDER)[0] ?? '') : `${escapeRegExp(pattern)}$`,
    );
    this.#mayMatter = new RegExp(`^(?:${starts.join('|') || '$'})`);
  }

  /** What the policy says about a path. Empty if it says nothing. */
  #kindOf(path: string): string {
    const policy = this.#policy;
    const own = policy.traffic.ownPaths.flatMap((one) => {
      if (isSamePath(path, one)) return `is ${one}`;
      return (path.startsWith('/') && mightHold(policy, path, one)) || isRuleAbove(path, one) ? `holds ${one}` : [];
    });
    const listed = policy.traffic.ignorePaths.find((one) => isSamePath(path, one));
    const ignored = isIgnored(policy, path) ? [`ignored ${listed}`] : [];
    return [...own, ...ignored, ...wantedKeys(policy, path)].join('\n');
  }

  /** Paths that the policy names share the name of the first of their kind, so that no limit can hide them. */
  #nameByKind(path: string): string | null {
    if (this.#byPath.size >= MOST_CACHED_PATHS) this.#byPath.clear();
    return getOrCreate(this.#byPath, path, () => {
      const [kind, route] = [this.#kindOf(path), routeOf(path)];
      return kind === '' ? null : getOrCreate(this.#byKind, kind, () => (this.#kindOf(route) === kind ? route : path));
    });
  }

  #admit(route: string, status: Row['status']): string {
    const rest = route.startsWith('/') ? OTHER_PATHS : OTHER_HANDLERS;
    if (route.length > LONGEST_NAME) return rest;
    // A duration does not show that a route exists: a scanner's request has one too.
    if (typeof status !== 'number' && this.#refused.size >= MOST_REFUSED) return rest;
    if (typeof status === 'number' && (status < 100 || (status >= 400 && status < 500))) {
      if (this.#refused.size < MOST_REFUSED) this.#refused.add(route);
      return this.#refused.has(route) ? route : rest;
    }
    const folder = route.slice(0, route.lastIndexOf('/') + 1);
    const siblings = this.#siblings.get(folder) ?? 0;
    if (siblings >= MOST_SIBLINGS || this.#routes.size >= MOST_ROUTES) return rest;
    this.#siblings.set(folder, siblings + 1);
    this.#routes.add(route);
    return route;
  }

  nameOf(path: string | null, status: Row['status']): string | null {
    if (path === null) return null;
    if (path === this.#last.path) return this.#last.name ?? null;
    if (path === this.#lastName.path) return this.#lastName.name ?? null;
    const matters = !path.startsWith('/') || this.#mayMatter.test(path) || PLACEHOLDER.test(path);
    const named = matters && this.#nameByKind(path);
    const name = named || routeOf(path);
    if (!named && !this.#routes.has(name)) return this.#admit(name, status);
    if (path === this.#last.name) this.#lastName = { path, name };
    else this.#last = { path, name };
    return name;
  }
}
