// Follows the counters behind one URL from scrape to scrape, through restarts.
import { Gap } from '../source.js';

const MOST_PROCESSES = 50;
/** Some clients work the start time out afresh at each scrape. */
export const START_JITTER_MS = 1500;

interface Process {
  id: string;
  startedAt: number | null;
  values: Map<string, number>;
  /** When the last scrape of it began. */
  readAt: number | null;
}

export interface Growth {
  process: string;
  processStartedAt: number | null;
  /** Null when the growth is all that the process has counted, since an unknown time. */
  from: number | null;
  grown: Map<string, number>;
  /** The counters went down with no sign of a restart, so `grown` may be another replica's totals. */
  unsure: boolean;
}

export class Counters {
  #processes: Process[] = [];
  #created = 0;
  #unexplainedResets = 0;
  #lastReadAt: number | null = null;

  #find(startedAt: number | null, values: Map<string, number>): { process?: Process; wentDown: boolean } {
    const gap = (one: Process): number =>
      one.startedAt === null || startedAt === null ? 0 : Math.abs(one.startedAt - startedAt);
    const candidates = this.#processes.filter((one) => gap(one) <= START_JITTER_MS).reverse();
    const [process] = candidates.sort((a, b) => gap(a) - gap(b));
    const wentDown =
      process !== undefined && [...values].some(([key, value]) => value < (process.values.get(key) ?? 0));
    return { process, wentDown };
  }

  /** What the counters grew by since the last scrape of the same process. A new series counts from zero. */
  advance(values: Map<string, number>, startedAt: number | null, began: number): Growth {
    let { process, wentDown } = this.#find(startedAt, values);
    const unsure = wentDown && process?.startedAt === startedAt;
    if (unsure) this.#unexplainedResets += 1;
    if (this.#unexplainedResets > 1) {
      throw new Gap('unreadable', 'its counters keep going down, so several processes seem to answer at this URL', {
        next: 'List one URL for each replica, not that of a load balancer, or count through traffic.prometheus.',
      });
    }
    if (!process || wentDown) {
      // A process that started after the last scrape has served nothing that was there to be seen before.
      const isNew =
        wentDown ||
        (startedAt !== null && this.#lastReadAt !== null && startedAt >= this.#lastReadAt - START_JITTER_MS);
      process = { id: String(++this.#created), startedAt, values: new Map(), readAt: isNew ? this.#lastReadAt : null };
      this.#processes = [...this.#processes.slice(1 - MOST_PROCESSES), process];
    }
    const grown = new Map<string, number>();
    for (const [key, value] of values) {
      const before = process.values.get(key) ?? 0;
      if (value > before) grown.set(key, value - before);
      process.values.set(key, value);
    }
    const from = process.readAt;
    process.readAt = this.#lastReadAt = began;
    return { process: process.id, processStartedAt: process.startedAt, from, grown, unsure };
  }
}
