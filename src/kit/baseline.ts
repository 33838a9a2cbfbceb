// A source that reads the time before the window: once, and again only if the window has moved by the time of `live`.
import { HOUR_MS, SECOND_MS } from '../core/numbers.js';
import type { ReadingOf } from '../core/observations.js';
import type { SourceInfo } from '../core/policy.js';
import type { Range } from '../core/ranges.js';
import type { Poll, Source } from './source.js';

export const DEFAULT_LOOKBACK_MS = HOUR_MS;
/** A window that has moved by less than this share of the lookback is not worth a second read. */
const SMALLEST_MOVE = 0.1;
const FIRST_RETRY_MS = 2 * SECOND_MS;

export type PastReport = ReadingOf<'baseline' | 'absent'> & { notes?: string[] };

export interface PastReader extends Omit<SourceInfo, 'role'> {
  /** Its reads are scarce, as a tracker's are, so it waits until the verdict needs it. */
  onDemand?: boolean;
  /** `absent`: there is no past to read. What cannot be read is thrown as a `Gap`. */
  read(range: Range, poll: Poll): Promise<PastReport>;
}

export function baselineSource({ read, onDemand, ...info }: PastReader): Source {
  let readUntil: number | undefined;
  let [failures, retryAt] = [0, 0];
  return {
    ...info,
    role: 'baseline',
    async read(poll) {
      const { windowStart, live, needsBaseline } = poll.view;
      const lookbackMs = poll.policy.compare?.lookbackMs ?? DEFAULT_LOOKBACK_MS;
      if (windowStart === null || (onDemand && !needsBaseline) || Date.now() < retryAt) return null;
      const hasMoved = live !== null && Math.abs(windowStart - (readUntil ?? 0)) > SMALLEST_MOVE * lookbackMs;
      if (readUntil !== undefined && !hasMoved) return null;
      try {
        const report = await read({ from: windowStart - lookbackMs, until: windowStart }, poll);
        readUntil = windowStart;
        return report;
      } catch (error) {
        retryAt = Date.now() + FIRST_RETRY_MS * 2 ** failures;
        failures += 1;
        throw error;
      }
    },
  };
}
