import type { Observation } from '../observations.js';
import { type Policy, type Role, sourcesOf } from '../policy.js';
import { absorbContainers } from './containers.js';
import { advance, withdrawLive } from './phases.js';
import { absorbProbe } from './probes.js';
import { absorbBatches, absorbRequests, absorbSent } from './requests.js';
import { estimateFromSessions } from './served.js';
import type { Facts } from './state.js';
import { absorbTracker } from './tracker.js';

const MOST_NOTES = 20;

/** What each role can report, besides a gap. Anything else from it is no evidence. */
const KINDS: Record<Role, Observation['kind'][]> = {
  probe: ['probe'],
  containers: ['containers'],
  traffic: ['requests'],
  errors: ['errors'],
  sessions: ['sessions', 'absent'],
  drops: ['drops', 'absent'],
  traces: ['traces', 'absent'],
  canary: ['canary'],
  check: ['check'],
};

function remember(facts: Facts, seen: Observation): void {
  const reads = facts.reads.get(seen.source) ?? { last: seen, gaps: 0, notes: new Set<string>() };
  facts.reads.set(seen.source, reads);
  if (seen.kind === 'gap') reads.gaps += 1;
  for (const note of seen.notes ?? []) if (reads.notes.size < MOST_NOTES) reads.notes.add(note);
  if (seen.began < reads.last.began) return;
  reads.last = seen;
  if (seen.kind !== 'gap') reads.good = seen;
}

/** The tracker's data is no part of the count, unless sessions are all that there is to count. */
const bearsOnTraffic = (policy: Policy, role: Role): boolean =>
  ['probe', 'containers', 'traffic', 'check'].includes(role) || sourcesOf(policy, 'traffic').length === 0;

/** Folds one observation into the facts. Observations come in the order in which they were made. */
export function absorb(policy: Policy, facts: Facts, seen: Observation): void {
  if (seen.kind === 'interrupt') {
    facts.interrupt ??= seen;
    return;
  }
  const role = policy.sources.find(({ id }) => id === seen.source)?.role;
  if (!role || (seen.kind !== 'gap' && !KINDS[role].includes(seen.kind))) return;
  remember(facts, seen);
  absorbSent(facts, seen);
  switch (seen.kind) {
    case 'gap':
      if (role === 'traffic') absorbBatches(policy, facts, seen);
      break;
    case 'absent':
      break;
    case 'probe':
      if (absorbProbe(facts, seen)) withdrawLive(facts);
      break;
    case 'containers':
      if (absorbContainers(policy, facts, seen)) withdrawLive(facts);
      break;
    case 'requests':
      absorbRequests(policy, facts, seen);
      break;
    case 'check':
      facts.checks.set(seen.source, seen);
      break;
    default:
      absorbTracker(facts, seen);
      if (seen.kind === 'sessions') estimateFromSessions(policy, facts, seen.at);
  }
  if (bearsOnTraffic(policy, role)) facts.requests.summary = null;
  advance(policy, facts, seen.at);
}
