// Follows the counters behind one URL from scrape to scrape, through restarts.
import { Gap } from '../../kit/source.js';
import { canHaveServed, fitsRestart, growthOf, hasCollapsed, START_JITTER_MS } from '../../kit/traffic/start-time.js';
import { Values } from './values.js';

const MOST_PROCESSES = 50;
/** A start time that moves by more than this may be that of a twin: a replica of the same rollout, behind the same URL. */
const SAME_START_MS = 20;

type BySeries = Map<number, number>;

/** Series from scrape to scrape. */
interface Track {
  /** The series at the last scrape, and the last values of those that have vanished. */
  values: Values;
  vanished: BySeries;
  /** The values from which series have fallen. */
  peaks: BySeries;
}

const newTrack = (): Track => ({ values: new Values(0), vanished: new Map(), peaks: new Map() });

interface Process extends Track {
  id: string;
  startedAt: number | null;
  /** Its start time is no clock: it lay well before the scrape, or was the same at the one before. */
  isSteady: boolean;
  /** Its other counters, such as a histogram's buckets. They say nothing about restarts. */
  others: Track;
  /** When the last scrape of it began. */
  readAt: number | null;
}

export interface Growth {
  process: string;
  processStartedAt: number | null;
  /** Null when the growth is all that the process has counted, since an unknown time. */
  from: number | null;
  grown: BySeries;
  othersGrown: BySeries;
  /**
   * What of `grown` counts. Where counters fell or the start time moved with no restart to explain it, it may be old
   * requests. Counters that fell to almost nothing hold no old failures, but may be another replica's.
   */
  trust: 'all' | 'failures' | 'nothing';
}

const apart = (a: number | null, b: number | null): number => (a === null || b === null ? 0 : Math.abs(a - b));

/** Whether a series is lower than at the last scrape, or none of them is left. */
function hasFallen(before: Values, values: Values): boolean {
  let [kept, fell] = [0, false];
  values.each((key, value) => {
    const old = before.get(key);
    if (old !== undefined) kept += 1;
    fell ||= value < (old ?? 0);
  });
  return fell || (kept === 0 && values.size > 0 && before.size > 0);
}

const severalProcesses = (): Gap =>
  new Gap('unreadable', 'its counters keep going down, so several processes seem to answer at this URL', {
    next: "List one URL for each replica, not that of a load balancer. The workers of one server must share their counters: set PROMETHEUS_MULTIPROC_DIR in Python, or use prom-client's AggregatorRegistry in Node.",
  });

export class Counters {
  #processes: Process[] = [];
  #last: Process | undefined;
  #created = 0;
  #falls = 0;
  /** A series has jumped back to a value that it fell from, as when processes take turns. */
  #bounced = false;
  #isShared = false;

  #nearest(startedAt: number | null): Process | undefined {
    const candidates = this.#processes.filter((one) => apart(one.startedAt, startedAt) <= START_JITTER_MS).reverse();
    return candidates.sort((a, b) => apart(a.startedAt, startedAt) - apart(b.startedAt, startedAt))[0];
  }

  #add(startedAt: number | null, readAt: number | null, peaks: BySeries = new Map()): Process {
    const id = String(++this.#created);
    const process = { ...newTrack(), id, startedAt, isSteady: false, peaks, others: newTrack(), readAt };
    this.#processes = [...this.#processes.slice(1 - MOST_PROCESSES), process];
    return process;
  }

  /** The process that these values go on from, and how far their growth can be trusted. */
  #identify(values: Values, startedAt: number | null, began: number): [Process, Growth['trust']] {
    const [last, known, total] = [this.#last, this.#nearest(startedAt), values.total];
    const isTwin = known !== undefined && apart(known.startedAt, startedAt) > SAME_START_MS;
    const claimsRestart = (!known || isTwin) && (startedAt ?? 0) >= (last?.readAt ?? Infinity) - START_JITTER_MS;
    if (last && claimsRestart) {
      const fell = hasFallen(last.values, values);
      // A start time that moves at every scrape is a clock.
      if (fitsRestart(last.values.total, total) && (fell || last.isSteady))
        return [this.#add(startedAt, last.readAt), 'all'];
      return [last, fell ? 'nothing' : 'all'];
    }
    if (!known) {
      const isPossible = startedAt === null || canHaveServed(total, began - startedAt);
      return [this.#add(isPossible ? startedAt : null, null), 'all'];
    }
    if (!hasFallen(known.values, values)) return [known, isTwin ? 'nothing' : 'all'];
    this.#falls += 1;
    const isOneProcess = startedAt !== null && !isTwin && !this.#bounced;
    this.#isShared = this.#falls > 1 && !isOneProcess;
    if (this.#isShared) throw severalProcesses();
    if (isTwin || !hasCollapsed(known.values.total, total)) return [known, 'nothing'];
    const peaks: BySeries = new Map();
    known.values.each((key, value) => peaks.set(key, value));
    return [this.#add(startedAt, known.readAt, peaks), 'failures'];
  }

  #grow(track: Track, values: Values, onBounce?: () => void): BySeries {
    const { values: previous, vanished, peaks } = track;
    const grown: BySeries = new Map();
    values.each((key, value) => {
      const before = previous.get(key) ?? vanished.get(key) ?? 0;
      if (value === before) return;
      const peak = peaks.get(key);
      const count = growthOf(before, value, peak);
      if (count > 0) grown.set(key, count);
      if (value < before) peaks.set(key, Math.max(before, peak ?? 0));
      else if (peak !== undefined && value >= peak && peaks.delete(key)) onBounce?.();
    });
    previous.each((key, value) => values.get(key) ?? vanished.set(key, value));
    track.values = values;
    return grown;
  }

  /** What the counters grew by since the last scrape of the same process. A new series counts from zero. */
  advance(values: Values, startedAt: number | null, began: number, others = new Values(0)): Growth {
    if (this.#isShared) throw severalProcesses();
    const [process, trust] = this.#identify(values, startedAt, began);
    const from = process.readAt;
    const grown = this.#grow(process, values, () => {
      this.#bounced = true;
    });
    const othersGrown = this.#grow(process.others, others);
    process.isSteady =
      began - (startedAt ?? 0) > START_JITTER_MS ||
      (process === this.#last && apart(process.startedAt, startedAt) <= SAME_START_MS);
    if (process.startedAt !== null) process.startedAt = startedAt ?? process.startedAt;
    process.readAt = began;
    this.#last = process;
    return { process: process.id, processStartedAt: process.startedAt, from, grown, othersGrown, trust };
  }
}
