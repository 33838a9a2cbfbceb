// Start-up ends at `live`, observation at the cut, and settling with a last read of everything.
import { HOUR_MS, MINUTE_MS } from '../numbers.js';
import { type Policy, type SourceInfo, sourcesOf } from '../policy.js';
import { applies } from '../rules.js';
import { membersOf, obstacle } from './containers.js';
import { eventsFrom } from './errors.js';
import { probePasses } from './probes.js';
import { budgetsHold, budgetsHoldSoFar } from './rates.js';
import { forgetLive } from './requests.js';
import { isEnough, servedSoFar } from './served.js';
import type { Facts, Window } from './state.js';
import { sightings } from './tracker.js';

const LONGEST_LOOKBACK_MS = HOUR_MS;
const DEFAULT_LOOKBACK_MS = 15 * MINUTE_MS;

/** The earliest that the window can turn out to start. */
export const horizonOf = (policy: Policy): number => policy.since ?? policy.startedAt - LONGEST_LOOKBACK_MS;

function windowNow(policy: Policy, facts: Facts): Window | null {
  if (policy.since !== null) return { start: policy.since, basis: 'since' };
  const reads = sourcesOf(policy, 'containers').map(({ id }) => facts.reads.get(id));
  if (reads.includes(undefined)) return null;
  const members = reads.flatMap((read) => (read?.good?.kind === 'containers' ? membersOf(read.good) : []));
  if (members.length === 0) return { start: policy.startedAt - DEFAULT_LOOKBACK_MS, basis: 'lookback' };
  const oldest = members.reduce((at, { createdAt }) => Math.min(at, createdAt), Infinity);
  if (oldest < horizonOf(policy)) return { start: horizonOf(policy), basis: 'lookback' };
  return { start: oldest, basis: 'containers' };
}

function isLive(policy: Policy, facts: Facts): boolean {
  const healthy = ({ id }: SourceInfo): boolean => {
    const last = facts.reads.get(id)?.last;
    return last?.kind === 'containers' && obstacle(last, false) === null;
  };
  const probes = sourcesOf(policy, 'probe');
  return (
    probes.length > 0 &&
    probes.every(({ id }) => probePasses(facts, id)) &&
    sourcesOf(policy, 'containers').every(healthy)
  );
}

function reopen(facts: Facts): void {
  facts.cut = facts.closingAt = null;
  const { tracker } = facts;
  tracker.canary = tracker.sessionsCaughtUpAt = tracker.acceptedByCut = null;
}

export function withdrawLive(facts: Facts): void {
  if (facts.live === null) return;
  facts.live = null;
  forgetLive(facts);
  reopen(facts);
}

/** When the counted requests' errors have had time to arrive. Null while the canary is out. */
export function settledAt(policy: Policy, { cut, tracker }: Facts): number | null {
  const { canary } = tracker;
  if (!cut || !canary) return null;
  const waited = cut.served.lastAt + policy.tracker.settleMs;
  if (canary.state === 'unavailable') return Math.max(cut.at, waited);
  if (canary.state !== 'returned') return null;
  const early = applies(policy, 'wholeSettle') ? null : tracker.sessionsCaughtUpAt;
  return Math.max(canary.at, Math.min(waited, early ?? Infinity));
}

/** Whether a source has been read late enough to show zero errors. */
export function hasSettledRead(policy: Policy, facts: Facts, { id }: SourceInfo): boolean {
  const after = settledAt(policy, facts);
  const good = facts.reads.get(id)?.good;
  if (after === null || !good || !facts.cut || !facts.window) return false;
  if (good.kind === 'absent') return true;
  if (good.kind === 'requests' && good.through < facts.cut.at) return false;
  if (good.kind === 'errors' && good.from !== eventsFrom(facts.window.start)) return false;
  return good.began >= after;
}

/** The sources that could still show an error. Sampled spans only matter when nothing else shows statuses. */
export const settlingSources = (policy: Policy): SourceInfo[] =>
  sourcesOf(policy, 'errors', 'sessions', 'drops', sourcesOf(policy, 'traffic').length > 0 ? 'traffic' : 'traces');

/** Checks put load on the app, and the errors that it causes must settle too. */
const checksDone = (policy: Policy, facts: Facts): boolean =>
  policy.checks.every(({ id, required, type }) => !required || type === 'human' || facts.checks.has(`check:${id}`));

/** Moves the run on as far as the facts at `at` allow. */
export function advance(policy: Policy, facts: Facts, at: number): void {
  const windowWasOpen = facts.live === null;
  if (windowWasOpen) {
    facts.window = windowNow(policy, facts);
    facts.requests.summary = null;
    if (isLive(policy, facts)) facts.live = at;
  }
  // Once the window is fixed, a sighting stands.
  if (facts.tracker.sightedAt === null || windowWasOpen) {
    facts.tracker.sightedAt = sightings(policy, facts).length > 0 ? (facts.tracker.sightedAt ?? at) : null;
  }
  if (facts.live === null) return;

  if (
    facts.cut &&
    facts.closingAt === null &&
    settlingSources(policy).every((one) => hasSettledRead(policy, facts, one))
  ) {
    facts.closingAt = at;
  }
  if (facts.cut && facts.closingAt !== null && !budgetsHold(policy, facts, facts.cut.served)) reopen(facts);

  if (!facts.cut && at >= facts.live + policy.stableForMs && checksDone(policy, facts)) {
    const served = servedSoFar(policy, facts);
    if (isEnough(policy, served) && budgetsHoldSoFar(policy, facts)) facts.cut = { at, served };
  }
}
