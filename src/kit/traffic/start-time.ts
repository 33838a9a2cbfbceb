// When a process's start time, and a fall of its counters, can be believed.
import { SECOND_MS } from '../../core/numbers.js';

export const START_TIME = 'process_start_time_seconds';
/** Some clients work a process's start time out afresh at each scrape. */
export const START_JITTER_MS = 1500;

const EARLIEST_START = Date.UTC(2000, 0);
/** A process can serve this many requests before its first scrape, whatever it served before. */
const FEW_REQUESTS = 100;
const MOST_REQUESTS_A_SECOND = 50_000;
/** A sum over workers loses only a part when one of them is replaced. */
const LEFT_AFTER_RESTART = 0.1;

/** In milliseconds. Null for one in the future or long ago, as a value in another unit or an uptime would be. */
export function startTimeOf(seconds: number | undefined, scrapedAt: number): number | null {
  const at = (seconds ?? 0) * SECOND_MS;
  return at >= EARLIEST_START && at <= scrapedAt + START_JITTER_MS ? at : null;
}

/** Whether a process of this age can have served so many requests. If not, its counters are older than it is. */
export const canHaveServed = (total: number, ageMs: number): boolean =>
  total <= FEW_REQUESTS + (Math.max(0, ageMs - START_JITTER_MS) / SECOND_MS) * MOST_REQUESTS_A_SECOND;

/** Whether the sum of a process's counters fell so far that they began anew. */
export const hasCollapsed = (before: number, after: number): boolean =>
  after < before && after <= before * LEFT_AFTER_RESTART;

/** Whether the sums bear out a new start time. Counters in a shared file, or summed over workers, outlive a process. */
export const fitsRestart = (before: number, after: number): boolean =>
  after <= FEW_REQUESTS || hasCollapsed(before, after);
