// Follows the counters behind one URL from scrape to scrape, through restarts.

import { Gap } from '../../kit/source.js';
import { START_JITTER_MS } from '../../kit/traffic/start-time.js';

const MOST_PROCESSES = 50;
/** A start time that moves by more than this may be that of a twin: a replica of the same rollout, behind the same URL. */
const SAME_START_MS = 20;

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
  /** The counters went down, or the start time moved, with no restart to explain it, so `grown` may be another replica's totals. */
  unsure: boolean;
}

const apart = (a: number | null, b: number | null): number => (a === null || b === null ? 0 : Math.abs(a - b));

export class Counters {
  #processes: Process[] = [];
  #created = 0;
  #unexplainedResets = 0;
  #lastReadAt: number | null = null;

  #nearest(startedAt: number | null): Process | undefined {
    const candidates = this.#processes.filter((one) => apart(one.startedAt, startedAt) <= START_JITTER_MS).reverse();
    return candidates.sort((a, b) => apart(a.startedAt, startedAt) - apart(b.startedAt, startedAt))[0];
  }

  #add(startedAt: number | null, readAt: number | null): Process {
    const process = { id: String(++this.#created), startedAt, values: new Map(), readAt };
    this.#processes = [...this.#processes.slice(1 - MOST_PROCESSES), process];
    return process;
  }

  /** What the counters grew by since the last scrape of the same process. A new series counts from zero. */
  advance(values: Map<string, number>, startedAt: number | null, began: number): Growth {
    const known = this.#nearest(startedAt);
    const isTwin = known !== undefined && apart(known.startedAt, startedAt) > SAME_START_MS;
    const wentDown = known !== undefined && [...values].some(([key, value]) => value < (known.values.get(key) ?? 0));
    // A process that started after the last scrape has served nothing that was there to be seen before.
    const isFresh = (!known || isTwin) && (startedAt ?? 0) >= (this.#lastReadAt ?? Infinity) - START_JITTER_MS;
    const unsure = !isFresh && (isTwin || wentDown);
    if (unsure && wentDown) this.#unexplainedResets += 1;
    if (this.#unexplainedResets > 1) {
      throw new Gap('unreadable', 'its counters keep going down, so several processes seem to answer at this URL', {
        next: "List one URL for each replica, not that of a load balancer. The workers of one server must share their counters: set PROMETHEUS_MULTIPROC_DIR in Python, or use prom-client's AggregatorRegistry in Node.",
      });
    }
    const restarted = isFresh || (wentDown && !isTwin);
    const process = known && !restarted ? known : this.#add(startedAt, restarted ? this.#lastReadAt : null);
    const grown = new Map<string, number>();
    for (const [key, value] of values) {
      const before = process.values.get(key) ?? 0;
      if (value > before) grown.set(key, value - before);
      process.values.set(key, value);
    }
    const from = process.readAt;
    process.startedAt = startedAt ?? process.startedAt;
    process.readAt = this.#lastReadAt = began;
    return { process: process.id, processStartedAt: process.startedAt, from, grown, unsure };
  }
}
