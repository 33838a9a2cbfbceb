// The test event shows that an event which is sent after the counted traffic can be read back.
import { SECOND_MS } from '../core/numbers.js';
import { deadlineOf } from '../core/policy.js';
import { plural } from '../core/words.js';
import type { Poll, Report, Settings, Source } from './source.js';

const MOST_SENT = 4;
/** One that is not back after so many times `tracker.settle`, or this share of the time left, is sent again. */
const OVERDUE = { settles: 3, shareOfTimeLeft: 1 / 3 };

export interface Sent {
  sentAt: number;
  id: string;
}

export type Flight = Sent | { sentAt: number; refused: string; retryAt: number };

export interface TestEventPath {
  /** Sends one, at `earliest` or later. `unavailable` says why this tracker can take none. */
  send(earliest: number, poll: Poll): Promise<Flight | { unavailable: string }>;
  /** One of these ids that can be read back. */
  find(ids: string[], poll: Poll): Promise<string | undefined>;
}

/** The `read` of a source with the role `canary`. */
export function testEventReader(path: TestEventPath, { tracker, interval }: Settings): Source['read'] {
  let flights: Sent[] = [];
  let doneAt = -Infinity;

  function isOverdue(sentAt: number, { policy }: Poll): boolean {
    const patience = Math.min(
      OVERDUE.settles * policy.tracker.settleMs,
      OVERDUE.shareOfTimeLeft * (deadlineOf(policy) - sentAt),
    );
    return flights.length < MOST_SENT && Date.now() - sentAt > Math.max(patience, 2 * interval, SECOND_MS);
  }

  async function send(earliest: number, poll: Poll): Promise<Report> {
    const result = tracker.canary ? await path.send(earliest, poll) : { unavailable: 'tracker.canary is false' };
    if ('unavailable' in result) {
      doneAt = Date.now();
      return { kind: 'canary', state: 'unavailable', sentAt: doneAt, detail: result.unavailable };
    }
    if ('refused' in result) {
      const { sentAt, refused: detail, retryAt } = result;
      return { kind: 'canary', state: 'refused', sentAt, detail, retryAt };
    }
    flights.push(result);
    return { kind: 'canary', state: 'sent', ...(flights[0] ?? result) };
  }

  return async (poll) => {
    const { observationEnd } = poll.view;
    if (observationEnd === null || doneAt >= observationEnd) return null;
    flights = flights.filter(({ sentAt }) => sentAt >= observationEnd);
    const [first, last] = [flights[0], flights.at(-1)];
    if (!first || !last) return send(observationEnd, poll);
    const id = await path.find(
      flights.map((flight) => flight.id),
      poll,
    );
    const back = flights.find((flight) => flight.id === id);
    if (!back)
      return isOverdue(last.sentAt, poll) ? send(last.sentAt + 1, poll) : { kind: 'canary', state: 'sent', ...first };
    doneAt = back.sentAt;
    const missing = flights.indexOf(back);
    const notes = [`${plural(missing, 'earlier test event')} did not come back, so another was sent`];
    return { kind: 'canary', state: 'returned', ...back, ...(missing > 0 && { notes }) };
  };
}
