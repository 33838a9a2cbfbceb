// What the sources show of the deploy itself: whether there was one, and when its processes began.
import { SECOND_MS } from '../numbers.js';
import { type Policy, sourcesOf } from '../policy.js';
import { versionOf } from '../releases.js';
import { isUp, otherReleasesOf } from './containers.js';
import { type Facts, liveOf } from './state.js';
import { currentMembers, windowStartOf } from './window.js';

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
  return otherIsHealthy && !signs.includes(true);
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
  // Until the release is live, the window can still move.
  if (liveOf(facts) === null) return Math.max(windowStart, policy.startedAt);
  // A source that has yet to report may still show a later start.
  const unheard = sourcesOf(policy, 'traffic').some(
    ({ id }) => (facts.reads.get(id)?.last.began ?? 0) < (liveOf(facts) ?? 0),
  );
  const started = unheard ? policy.startedAt : (servingSince(policy, facts) ?? windowStart) - SECOND_MS;
  return Math.max(windowStart, Math.min(started, policy.startedAt));
}

/** With neither `--since` nor containers, the window only looks back a fixed time, and the deploy is somewhere in it. */
const isDeployInWindow = (policy: Policy, facts: Facts): boolean =>
  facts.window?.basis === 'lookback' && currentMembers(policy, facts).length === 0;

/** How far the baseline is read. What of that was this release's own is cut off when it is judged. */
export const baselineEndOf = (policy: Policy, facts: Facts): number | null =>
  isDeployInWindow(policy, facts) ? policy.startedAt : (facts.window?.start ?? null);

/** From when on this release may have served the requests that name none. Null if nothing dates the deploy. */
export function deployedAt(policy: Policy, facts: Facts): number | null {
  const windowStart = windowStartOf(policy, facts);
  if (!isDeployInWindow(policy, facts)) {
    const created = currentMembers(policy, facts).map(({ createdAt }) => createdAt);
    return Math.min(windowStart, created.length > 0 ? Math.max(...created) : Infinity);
  }
  const started = servingSince(policy, facts);
  return facts.requests.displaced?.until ?? (started !== null && started >= windowStart ? started : null);
}
