import { addTo, sumOf } from '../numbers.js';
import type { Observation, Observed, Tag } from '../observations.js';
import type { Policy } from '../policy.js';
import { isOurs } from '../releases.js';
import { absorbErrors, type ErrorFacts, eventsFrom } from './errors.js';
import { absorbBuckets, countFor, type Series } from './series.js';
import { type Facts, observationEndOf } from './state.js';

export type Via = 'session' | 'event' | 'span' | 'log';

export interface TrackerFacts {
  errors: ErrorFacts | null;
  sessions: Series | null;
  drops: Series | null;
  /** Log records that the app's SDK has dropped, by why. Null if it does not count them. */
  lostLogs: Map<string, number> | null;
  /** The newest tags on each kind of data. */
  tags: Map<Via, Tag[]>;
  traces: Observed<'traces'> | null;
  /** The count of 5xx spans at each read that changed it, for as long as sessions may trail. */
  spanErrors: { at: number; count: number }[];
  /** When the release's tag was first seen inside the window. */
  sightedAt: number | null;
  lastTestEvent: Observed<'canary'> | null;
  refusedTestEvent: Observed<'canary'> | null;
}

export const noTracker = (): TrackerFacts => ({
  errors: null,
  sessions: null,
  drops: null,
  lostLogs: null,
  tags: new Map(),
  traces: null,
  spanErrors: [],
  sightedAt: null,
  lastTestEvent: null,
  refusedTestEvent: null,
});

/** The test event, if it was sent after the counted traffic. */
export function testEventOf(facts: Facts): Observed<'canary'> | null {
  const seen = facts.tracker.lastTestEvent;
  return seen && seen.sentAt >= (observationEndOf(facts)?.at ?? Infinity) ? seen : null;
}

export function absorbLostLogs({ tracker }: Facts, { lostLogs }: Observed<'requests'>): void {
  if (!lostLogs) return;
  tracker.lostLogs ??= new Map();
  for (const { why, count } of lostLogs) addTo(tracker.lostLogs, `log_sdk/${why}`, count);
}

/** Spans arrive before sessions, so only older counts of them may be set against the sessions. */
export function absorbSpanErrors(
  { tracker: { settleMs } }: Policy,
  { tracker }: Facts,
  { serverErrors, at }: Observed<'traces'>,
): void {
  const { spanErrors } = tracker;
  const count = serverErrors?.count ?? 0;
  if (count !== (spanErrors.at(-1)?.count ?? 0)) spanErrors.push({ at, count });
  while ((spanErrors[1]?.at ?? Infinity) < at - 2 * settleMs) spanErrors.shift();
}

export function absorbTracker(facts: Facts, seen: Observation): void {
  const { tracker, window } = facts;
  const end = observationEndOf(facts);
  switch (seen.kind) {
    case 'errors':
      tracker.errors = absorbErrors(tracker.errors, seen);
      tracker.tags.set('event', seen.tags);
      break;
    case 'sessions':
      tracker.sessions = absorbBuckets(tracker.sessions, seen);
      tracker.tags.set('session', seen.tags);
      if (end && seen.buckets.some(({ start, count }) => count > 0 && start > end.served.lastAt && start <= seen.at))
        end.sessionsCaughtUpAt ??= seen.at;
      break;
    case 'drops':
      tracker.drops = absorbBuckets(tracker.drops, seen);
      if (end && window && seen.began >= end.at)
        end.acceptedEvents ??= countFor(tracker.drops, 'accepted', window.start);
      break;
    case 'traces':
      tracker.traces = seen;
      for (const via of ['span', 'log'] as const) {
        const tags = seen.tags.filter((tag) => tag.via === via);
        if (tags.length > 0) tracker.tags.set(via, tags);
      }
      break;
    case 'canary':
      if (seen.state === 'refused') tracker.refusedTestEvent ??= seen;
      tracker.lastTestEvent = seen;
  }
}

/** The kinds of data on which the app sent exactly this release and environment inside the window. */
export function sightings(policy: Policy, { tracker, window }: Facts): Via[] {
  if (!window) return [];
  const { sessions } = tracker;
  const inSessions = sessions && sumOf(['healthy', 'bad'], (key) => countFor(sessions, key, window.start)) > 0;
  const stamped = (['event', 'span', 'log'] as const).filter((via) =>
    tracker.tags.get(via)?.some((tag) => isOurs(policy, tag) && tag.lastAt >= eventsFrom(window.start)),
  );
  return inSessions ? ['session', ...stamped] : stamped;
}
