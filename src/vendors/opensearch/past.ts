// Which records from before the window speak for the releases before this one.
import { fitsGlob } from '../../core/glob.js';
import type { Policy } from '../../core/policy.js';
import { type Group, isHere, isThisRelease } from './groups.js';

/** Records with no version count only where no other release has one, since this release's are not counted either. */
export function ofReleasesBefore(policy: Policy, groups: Group[]): Group[] {
  const isIgnored = ({ version }: Group): boolean =>
    policy.errors.ignoreReleases.some((pattern) => fitsGlob(pattern, version ?? ''));
  const others = groups.filter((group) => isHere(policy, group) && !isThisRelease(policy, group) && !isIgnored(group));
  const named = others.filter(({ version }) => version !== null);
  return named.length > 0 ? named : others;
}
