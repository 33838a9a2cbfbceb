// What the sources show of the deploy itself: whether there was one, and when its processes began.
import { SECOND_MS } from '../numbers.js';
import { type Policy, sourcesOf } from '../policy.js';
import { versionOf } from '../releases.js';
import { applies } from '../rules.js';
import { isUp, otherReleasesOf } from './containers.js';
import { windowStartOf } from './errors.js';
import { type Facts, liveOf } from './state.js';
import { currentMembers } from './window.js';

/** No source shows any sign of this release, while another one is healthy: a typo, or a pipeline that deployed nothing. */
export function isNotDeployed(policy: Policy, facts: Facts): boolean {
  const last = sourcesOf(policy, 'probe', 'containers').flatMap(({ id }) => facts.reads.get(id)?.good ?? []);
  const answers = last.filter((seen) => seen.kind === 'probe');
  const otherContainers = last.flatMap((seen) => (seen.kind === 'containers' ? otherReleasesOf(seen) : []));
  const otherIsHealthy =
    answers.every(({ answer, alsoWrong }) => answer !== 'wrong' && alsoWrong === undefined) &&
    (answers.some(({ answer }) => answer === 'other_release') || otherContainers.length > 0);
  const members = currentMembers(policy, facts);
  const signs = [
    [...facts.probes.values()].some(({ namedRelease }) => namedRelease),
    members.some((one) => !isUp(one) || one.image.includes(versionOf(policy.release))),
    members.length > 0 && otherContainers.length > 0,
    last.some((seen) => seen.kind === 'containers' && seen.rollout?.paused),
    facts.requests.sawLabel,
    facts.tracker.sightedAt !== null,
  ];
  return applies(policy, 'rollbackNeedsEvidence') && otherIsHealthy && !signs.includes(true);
}

/** When the oldest of what serves the release was started, if a source shows that. */
export function servingSince(policy: Policy, facts: Facts): number | null {
  const live = liveOf(facts) ?? Infinity;
  // A container that has restarted by itself has crashed, and was not deployed again.
  const containers = currentMembers(policy, facts).map((one) =>
    one.restarts > 0 ? one.createdAt : (one.startedAt ?? one.createdAt),
  );
  const processes = [...facts.requests.processes.values()].filter(({ lastSeenAt }) => lastSeenAt >= live);
  const starts = containers.length > 0 ? containers : processes.map(({ startedAt }) => startedAt);
  if (starts.length > 0 && !starts.includes(null))
    return starts.reduce<number>((a, b) => Math.min(a, b ?? a), Infinity);
  // Another release was still answering when the run began.
  const replaced = [...facts.probes.values()].some(
    ({ lastOtherRelease }) => lastOtherRelease?.answer === 'other_release',
  );
  return replaced ? policy.startedAt : null;
}

/** Errors before this time may be those of an earlier deploy of the same release, so they cannot fail this one. */
export function attemptStart(policy: Policy, facts: Facts): number {
  const windowStart = windowStartOf(policy, facts);
  if (policy.since !== null) return windowStart;
  const probesSayOld = sourcesOf(policy, 'probe').some(({ id }) => {
    const seen = facts.reads.get(id)?.last;
    return !seen || (seen.kind === 'probe' && seen.answer === 'other_release');
  });
  const isNewRule = applies(policy, 'rollbackNeedsEvidence');
  // Until the release is live, the window can still move.
  if (liveOf(facts) === null) return isNewRule || probesSayOld ? Math.max(windowStart, policy.startedAt) : windowStart;
  if (!isNewRule) return windowStart;
  // A source that has yet to report may still show a later start.
  const unheard = sourcesOf(policy, 'traffic').some(
    ({ id }) => (facts.reads.get(id)?.last.began ?? 0) < (liveOf(facts) ?? 0),
  );
  const started = unheard ? policy.startedAt : (servingSince(policy, facts) ?? windowStart) - SECOND_MS;
  return Math.max(windowStart, Math.min(started, policy.startedAt));
}
