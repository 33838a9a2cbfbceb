// Adds requests up into few rows, however many different paths they have.

import { getOrCreate } from '../../core/numbers.js';
import type { Row } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { namesRelease } from '../../core/releases.js';
import type { PathNames } from './routes.js';

export { PathNames } from './routes.js';

const MOST_RELEASES = 50;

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
    const path = this.#names.nameOf(given, status);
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
