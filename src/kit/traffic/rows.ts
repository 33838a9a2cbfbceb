// Adds requests up into few rows, however many different paths they have.

import { isServerError } from '../../core/facts/requests.js';
import { escapeRegExp } from '../../core/glob.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Row } from '../../core/observations.js';
import {
  isIgnored,
  isSamePath,
  mightHold,
  normalPath,
  OTHER_PATHS,
  PLACEHOLDER,
  wantedKeys,
} from '../../core/paths.js';
import type { Policy } from '../../core/policy.js';
import { namesRelease } from '../../core/releases.js';

const MOST_FAILING_PATHS = 20;
const MOST_RELEASES = 50;
const MOST_CACHED_PATHS = 20_000;

/** Gives paths that no rule can tell apart one name: the first of them that was seen, or `OTHER_PATHS`. */
export class PathNames {
  #policy: Policy;
  #byPath = new Map<string, string>();
  #byKind = new Map<string, string>([['', OTHER_PATHS]]);
  #failing = new Set<string>();

  /** Rules out most paths in one step, since a log can have a new one on every line. */
  #mayMatter: RegExp;

  constructor(policy: Policy) {
    this.#policy = policy;
    const { ignorePaths, ownPaths, paths } = policy.traffic;
    const tails = ownPaths.flatMap((path) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(index)));
    const starts = [...ignorePaths, ...tails, ...Object.keys(paths).map(normalPath)].map((pattern) =>
      PLACEHOLDER.test(pattern) ? escapeRegExp(pattern.split(PLACEHOLDER)[0] ?? '') : `${escapeRegExp(pattern)}$`,
    );
    this.#mayMatter = new RegExp(`^(?:${['(?!/)', ...starts].join('|')})|${PLACEHOLDER.source}`);
  }

  #kindOf(path: string): string {
    const policy = this.#policy;
    const own = policy.traffic.ownPaths.flatMap((one) =>
      isSamePath(path, one) ? `is ${one}` : mightHold(policy, path, one) ? `holds ${one}` : [],
    );
    const listed = policy.traffic.ignorePaths.find((one) => isSamePath(path, one));
    const ignored = isIgnored(policy, path) ? [`ignored ${listed}`] : [];
    return [...own, ...ignored, ...wantedKeys(policy, path), ...(path.startsWith('/') ? [] : ['no path'])].join('\n');
  }

  /** The first few paths that fail keep their own names, for the report. */
  nameOf(path: string | null, result: Pick<Row, 'status' | 'failure'>): string | null {
    if (path === null) return null;
    let name = this.#mayMatter.test(path) ? this.#byPath.get(path) : OTHER_PATHS;
    if (name === undefined) {
      if (this.#byPath.size >= MOST_CACHED_PATHS) this.#byPath.clear();
      name = getOrCreate(this.#byKind, this.#kindOf(path), () => path);
      this.#byPath.set(path, name);
    }
    if (name !== OTHER_PATHS || !isServerError(result)) return name;
    if (this.#failing.size < MOST_FAILING_PATHS) this.#failing.add(path);
    return this.#failing.has(path) ? path : name;
  }
}

export class Rows {
  #names: PathNames;
  #rows = new Map<string, Row>();
  #releases = new Set<string | undefined>();
  #release: string;
  #last: Row | undefined;

  constructor(names: PathNames, policy: Policy) {
    this.#names = names;
    this.#release = policy.release;
  }

  /** A negative count takes away, as a histogram's fast bucket does from all of its answers. */
  add(row: Omit<Row, 'count'>, count: number): void {
    const { path: given, status, failure, release: tagged } = row;
    if (count === 0) return;
    const path = this.#names.nameOf(given, row);
    // In a log, most lines add to the same row as the one before.
    const last = this.#last;
    if (last?.path === path && last.status === status && last.release === tagged && last.failure === failure) {
      last.count += count;
      return;
    }
    if (this.#releases.size < MOST_RELEASES) this.#releases.add(tagged);
    const release =
      tagged === undefined || this.#releases.has(tagged) || namesRelease(this.#release, tagged) ? tagged : 'others';
    this.#last = getOrCreate(this.#rows, `${status} ${failure} ${release} ${path}`, () => ({
      path,
      status,
      release,
      failure,
      count: 0,
    }));
    this.#last.count += count;
  }

  list(): Row[] {
    return [...this.#rows.values()].filter(({ count }) => count > 0);
  }
}
