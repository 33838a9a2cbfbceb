// Two releases can hold one URL in turn. The counters of one are never compared with the other's.
import { getOrCreate } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { answersAs } from '../../core/releases.js';
import { START_JITTER_MS } from '../../kit/traffic/start-time.js';
import { Counters, type Growth } from './counters.js';
import type { Values } from './values.js';

const MOST_RELEASES = 20;

export class CountersByRelease {
  #policy: Policy;
  #counters = new Map<string | undefined, Counters>();
  #readAt: number | null = null;

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  /** `release` is the one that the page as a whole names. */
  advance(
    release: string | undefined,
    values: Values,
    startedAt: number | null,
    began: number,
    others: Values,
  ): Growth {
    const isNews = !this.#counters.has(release);
    if (isNews && this.#counters.size >= MOST_RELEASES) this.#counters.clear();
    const growth = getOrCreate(this.#counters, release, () => new Counters()).advance(values, startedAt, began, others);
    const lastRead = this.#readAt;
    // An older process has only been missing: Python's SDK gives an empty page to one of two scrapes at once.
    const isFresh = (startedAt ?? Infinity) >= (lastRead ?? 0) - START_JITTER_MS;
    this.#readAt = began;
    if (release === undefined) return growth;
    // This release has taken the URL over since the last scrape, so all that it has counted is from that time.
    const tookOver = isNews && isFresh && answersAs(this.#policy.release, release);
    return { ...growth, process: `${release} ${growth.process}`, from: tookOver ? lastRead : growth.from };
  }
}
