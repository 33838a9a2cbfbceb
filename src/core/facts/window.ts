// The window: the time whose requests and errors can belong to this deploy.
import { HOUR_MS, MINUTE_MS } from '../numbers.js';
import type { Container } from '../observations.js';
import { type Policy, sourcesOf } from '../policy.js';
import { membersOf } from './containers.js';
import { type Facts, liveOf, type Window } from './state.js';

const LONGEST_LOOKBACK_MS = HOUR_MS;
const DEFAULT_LOOKBACK_MS = 15 * MINUTE_MS;
const MOST_MARKS = 8;

/** The earliest that the window can turn out to start. */
export const horizonOf = (policy: Policy): number => policy.since ?? policy.startedAt - LONGEST_LOOKBACK_MS;

/** The containers that were meant to serve this release at the last good read. */
export const currentMembers = (policy: Policy, facts: Facts): Container[] =>
  sourcesOf(policy, 'containers').flatMap(({ id }) => {
    const good = facts.reads.get(id)?.good;
    return good?.kind === 'containers' ? membersOf(good) : [];
  });

export const windowStartOf = (policy: Policy, facts: Facts): number => facts.window?.start ?? policy.startedAt;

/** A release that comes back, as in a rollback, is judged by what it has done since. */
export function sinceReturn(
  { since }: Policy,
  { requests: { displaced } }: Facts,
  window: Window | null,
): Window | null {
  const hasReturned = window && since === null && displaced?.isReturn && displaced.until > window.start;
  return hasReturned ? { start: displaced.until, basis: 'displaced' } : window;
}

export function windowNow(policy: Policy, facts: Facts): Window | null {
  if (policy.since !== null) return { start: policy.since, basis: 'since' };
  if (sourcesOf(policy, 'containers').some(({ id }) => !facts.reads.has(id))) return null;
  const members = currentMembers(policy, facts);
  if (members.length === 0) return { start: policy.startedAt - DEFAULT_LOOKBACK_MS, basis: 'lookback' };
  const oldest = members.reduce((at, { createdAt }) => Math.min(at, createdAt), Infinity);
  if (oldest < horizonOf(policy)) return { start: horizonOf(policy), basis: 'lookback' };
  return { start: oldest, basis: 'containers' };
}

/** Where the window would open without `--since`. */
export const defaultStartOf = (policy: Policy, facts: Facts): number =>
  windowNow({ ...policy, since: null }, facts)?.start ?? policy.startedAt - DEFAULT_LOOKBACK_MS;

/**
 * The times at which the owner of a request can change, in order: the start of the run, `live`, and where the window
 * starts or may yet move to. Requests from the two sides of a mark are never added up.
 */
export function marksOf(policy: Policy, facts: Facts): number[] {
  const oldestOfImage = new Map<string, number>();
  const members = policy.since === null ? currentMembers(policy, facts).sort((a, b) => b.createdAt - a.createdAt) : [];
  for (const { image, createdAt } of members) oldestOfImage.set(image, createdAt);
  const created = [...members.slice(0, MOST_MARKS).map(({ createdAt }) => createdAt), ...oldestOfImage.values()];
  const returned = facts.requests.displaced?.isReturn ? facts.requests.displaced.until : null;
  const all = [policy.startedAt, liveOf(facts), facts.window?.start, returned, ...created.slice(0, 2 * MOST_MARKS)];
  return [...new Set(all.filter((at) => typeof at === 'number'))].sort((a, b) => a - b);
}
