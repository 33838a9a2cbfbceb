// Keeps this release's error records, and turns them into counts by second and kind.
import { floorTo, getOrCreate, SECOND_MS } from '../../core/numbers.js';
import type { ErrorBucket } from '../../core/observations.js';
import { type Range, since } from '../../core/ranges.js';
import { number, plural } from '../../core/words.js';
import type { Poll } from '../../kit/source.js';
import type { SearchApi } from './api.js';
import { type Group, totalOf } from './groups.js';
import type { Kind } from './kinds.js';
import { checkSearch, type Records, readRecords } from './records.js';

/** A run reads at most about so many of the window's, and so many of those from before it. */
const MOST_RECORDS = { inWindow: 20_000, before: 1000 };

export interface Recount {
  from: number;
  buckets: ErrorBucket[];
}

export class OwnErrors {
  /** Why the counts may be too low. */
  incomplete: string | undefined;
  #api: SearchApi;
  #records: Records = new Map();
  #reported = new Set<string>();
  #readFor = '';

  constructor(api: SearchApi) {
    this.#api = api;
  }

  /** `groups` are this release's errors from `start` on, and the window opens at `from`. */
  async update(groups: Group[], start: number, from: number, { policy, signal }: Poll): Promise<void> {
    const expected = totalOf(groups);
    const state = `${expected} ${start} ${from}`;
    if (state === this.#readFor || this.#records.size > MOST_RECORDS.inWindow + MOST_RECORDS.before) return;
    const { ignoreQueries } = policy.errors;
    const read = (range: Range, most: number): ReturnType<typeof readRecords> =>
      readRecords(this.#api, { groups, range, most, ignoreQueries }, this.#records, signal);
    const [first] = groups;
    if (first && this.#records.size === 0)
      for (const search of ignoreQueries) await checkSearch(this.#api, search, first.layout.scope, signal);
    const earlier = await read({ from: start, until: from }, MOST_RECORDS.before);
    const { total, unread } = await read(since(from), MOST_RECORDS.inWindow);
    if (this.#records.size > MOST_RECORDS.inWindow + MOST_RECORDS.before)
      this.incomplete = `it has more than the ${number(MOST_RECORDS.inWindow)} that are read`;
    else if (unread > 0) this.incomplete = `${plural(unread, 'record')} of ${number(total)} could not be read`;
    else if (earlier.total + total < expected)
      this.incomplete = `one search shows ${number(expected)}, and the next only ${number(earlier.total + total)}`;
    else [this.incomplete, this.#readFor] = [undefined, state];
  }

  lacksMessagesSince(from: number): boolean {
    return [...this.#records.values()].some(({ at, kind }) => at >= from && !kind);
  }

  kindsSince(from: number): Kind[] {
    const kinds = [...this.#records.values()].flatMap(({ at, kind }) => (at >= from && kind) || []);
    return [...new Map(kinds.map((kind) => [kind.id, kind])).values()];
  }

  /** All counts from the oldest record on that has not been reported. Undefined if there is none. */
  takeRecount(): Recount | undefined {
    let from = Infinity;
    for (const [key, { at }] of this.#records) {
      if (!this.#reported.has(key)) from = Math.min(from, floorTo(at, SECOND_MS));
      this.#reported.add(key);
    }
    const buckets = new Map<string, ErrorBucket>();
    for (const { at, kind, ignoredBy } of this.#records.values()) {
      if (at < from) continue;
      const second = floorTo(at, SECOND_MS);
      const empty = { issue: kind?.id ?? null, from: second, until: second + SECOND_MS, count: 0, ignoredBy };
      getOrCreate(buckets, JSON.stringify(empty), () => empty).count += 1;
    }
    return from < Infinity ? { from, buckets: [...buckets.values()] } : undefined;
  }
}
