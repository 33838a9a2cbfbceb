// Under `alongside`, another release serves beside this one on purpose. Its answers and containers are set apart here.
import type { Container, Observation, Observed } from '../observations.js';
import type { Policy } from '../policy.js';
import { isAlongside, versionOf } from '../releases.js';
import { isUp, repositoryOf } from './containers.js';

export const isAnswerOfOther = (policy: Policy, seen: Observation): boolean =>
  seen.kind === 'probe' && seen.answer === 'other_release' && isAlongside(policy, seen.release);

/** With no `image` in the config, a platform takes all its containers for this release's. Their tags tell them apart. */
function runsOtherTag(policy: Policy, one: Container, all: Container[]): boolean {
  const namesOurs = ({ image }: Container): boolean => image.includes(versionOf(policy.release));
  return (
    !namesOurs(one) && all.some((other) => namesOurs(other) && repositoryOf(other.image) === repositoryOf(one.image))
  );
}

/** The containers without the other release's. A rollout that stands still with some of each is as it should be. */
export function withoutOtherRelease(policy: Policy, seen: Observed<'containers'>): Observed<'containers'> {
  const containers = seen.containers.filter(
    (one) => one.belongs !== 'other' && !runsOtherTag(policy, one, seen.containers),
  );
  const ours = containers.filter(({ belongs }) => belongs === 'release');
  if (ours.length === 0) return seen;
  const isShared = seen.containers.some((one) => isUp(one) && !containers.includes(one));
  const rollout = seen.rollout && {
    ...seen.rollout,
    ...(isShared && { paused: false, inSteps: undefined, desired: Math.min(seen.rollout.desired, 1) }),
  };
  return { ...seen, containers, rollout };
}
