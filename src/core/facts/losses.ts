// Errors that the tracker does not show as events: dropped ones, and those that only left a bad session.
import { sumOf } from '../numbers.js';
import type { Policy } from '../policy.js';
import { type Range, since } from '../ranges.js';
import { errorsAround, errorsInWindow, eventsFrom, ignoredErrors } from './errors.js';
import type { Facts } from './state.js';
import { countAgainst, countFor } from './tracker.js';
import { windowStartOf } from './window.js';

export interface Drop {
  /** For example `rate_limited/error_usage_exceeded`. */
  why: string;
  count: number;
}

/** `tracker.acceptLoss` may name a reason, or either half of it. */
export const isAccepted = ({ tracker }: Policy, why: string): boolean =>
  [why, ...why.split('/')].some((name) => tracker.acceptLoss.includes(name));

export const countOf = (drops: Drop[]): number => sumOf(drops, ({ count }) => count);

/** The project's error events that were dropped in `range`, by why. The default is the window. */
export function droppedEvents(
  policy: Policy,
  facts: Facts,
  fate: 'lost' | 'deliberate' | 'repeated',
  range = since(windowStartOf(policy, facts)),
): Drop[] {
  const { drops, lostLogs } = facts.tracker;
  const bySdk = fate === 'lost' ? [...(lostLogs ?? [])].map(([why, count]) => ({ why, count })) : [];
  const byTracker = drops
    ? [...drops.cells.keys()]
        .filter((key) => key.startsWith(`${fate}/`))
        .map((key) => ({ why: key.slice(fate.length + 1), count: countAgainst(drops, key, range) }))
    : [];
  return [...bySdk, ...byTracker].filter(({ count }) => count > 0);
}

/** A bad session is a failed request, unless the app or the config chose to ignore its error. */
export interface BadSessions {
  all: number;
  /** Those that an event, a loss or a dropped repeat explains. */
  failed: number;
  /** Of `failed`, those that only a dropped repeat explains. */
  repeated: number;
  /** Those that nothing explains yet. Drop statistics come later than sessions. */
  unexplained: number;
}

/** `count` is how many of the range's sessions ended badly. */
function explain(policy: Policy, facts: Facts, count: number, from: number): BadSessions {
  const dropped = (fate: 'lost' | 'deliberate' | 'repeated'): number =>
    countOf(droppedEvents(policy, facts, fate, since(from)));
  const inWindow = errorsInWindow(policy, facts);
  const left = Math.max(0, count - ignoredErrors(inWindow) - dropped('deliberate'));
  const shown = errorsAround(policy, facts, since(eventsFrom(from))) + inWindow.backdated + dropped('lost');
  const failed = Math.min(left, shown + dropped('repeated'));
  return { all: count, failed, repeated: Math.max(0, failed - shown), unexplained: left - failed };
}

export function badSessions(policy: Policy, facts: Facts, range: Range): BadSessions {
  const { sessions } = facts.tracker;
  return explain(policy, facts, sessions ? countAgainst(sessions, 'bad', range) : 0, range.from);
}

/** The failed requests among the sessions that certainly began at `from` or later. */
export function sessionSample(policy: Policy, facts: Facts, from: number): { requests: number; bad: number } {
  const { sessions } = facts.tracker;
  const count = (key: string): number => (sessions ? countFor(sessions, key, from) : 0);
  const bad = explain(policy, facts, count('bad'), from).failed;
  return { requests: count('healthy') + count('bad'), bad };
}

/** The failed requests in `range` that a pass has to allow for, given the `events` in it. */
export function withHiddenErrors(policy: Policy, facts: Facts, events: number, range: Range): number {
  const accepted = droppedEvents(policy, facts, 'lost', range).filter(({ why }) => isAccepted(policy, why));
  const { failed, unexplained } = badSessions(policy, facts, range);
  return Math.max(events + countOf(accepted), failed + (isAccepted(policy, 'unexplained_sessions') ? unexplained : 0));
}
