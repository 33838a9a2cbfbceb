// Adds requests up into few rows, however many different paths they have.

import { timedIn } from '../../core/durations.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Row } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { answersAs } from '../../core/releases.js';
import type { PathNames } from './routes.js';
import { Timings } from './timings.js';

export { PathNames } from './routes.js';

const MOST_RELEASES = 50;

export class Rows {
  #names: PathNames;
  #rows = new Map<string, Row>();
  #timings = new Map<string | undefined, Map<string | null, Timings>>();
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
    const release = this.#releaseName(tagged);
    this.#last = getOrCreate(this.#rows, `${status} ${failure} ${release} ${path}`, () => ({
      path,
      status,
      release,
      failure,
      count: 0,
    }));
    this.#last.count += count;
  }

  /** Where the response times of a route's good answers go. */
  timingsOf({ path, release }: Pick<Row, 'path' | 'release'>): Timings {
    const byPath = getOrCreate(this.#timings, this.#releaseName(release), () => new Map<string | null, Timings>());
    return getOrCreate(byPath, this.#names.nameOf(path, 'timed'), () => new Timings());
  }

  list(): Row[] {
    const timed = [...this.#timings].flatMap(([release, byPath]) =>
      [...byPath].map(([path, timings]): Row => {
        const durations = timings.list();
        return { path, status: 'timed', release, durations, count: timedIn(durations) };
      }),
    );
    return [...this.#rows.values(), ...timed].filter(({ count }) => count > 0);
  }

  #releaseName(tagged: string | undefined): string | undefined {
    if (this.#releases.size < MOST_RELEASES) this.#releases.add(tagged);
    return tagged === undefined || this.#releases.has(tagged) || answersAs(this.#release, tagged) ? tagged : 'others';
  }
}
