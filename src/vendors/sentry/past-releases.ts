// Which of a project's releases make up the baseline.
import { fitsGlob } from '../../core/glob.js';
import type { Policy } from '../../core/policy.js';
import { namesRelease } from '../../core/releases.js';

/** Null stands for the events that have no release. */
export type ReleaseTag = string | null;

/** Also under another spelling, so that its own errors never excuse it. */
export const isThisRelease = (policy: Policy, release: ReleaseTag): boolean =>
  release !== null && namesRelease(policy.release, release);

export const isLeftOut = ({ errors }: Policy, release: ReleaseTag): boolean =>
  errors.ignoreReleases.some((pattern) => fitsGlob(pattern, release ?? '')) ||
  (release !== null && (errors.siblings ?? []).includes(release));

/** `shop@` of `shop@2.0.0`. It is empty for a release without a name. */
export const appOf = ({ release }: Policy): string => release.slice(0, release.lastIndexOf('@') + 1);

export function releasesBefore(policy: Policy, ofSessions: ReleaseTag[], ofEvents: ReleaseTag[]): ReleaseTag[] {
  const preferences: ((release: ReleaseTag) => boolean)[] = [
    (release) => release !== null,
    // A project may hold several apps.
    (release) => release?.startsWith(appOf(policy)) ?? false,
    // The errors of a release without sessions would be set against the requests of another.
    (release) => ofSessions.includes(release),
  ];
  return preferences.reduce(
    (releases, prefers) => (releases.some(prefers) ? releases.filter(prefers) : releases),
    [...new Set([...ofSessions, ...ofEvents])].filter((one) => !isThisRelease(policy, one) && !isLeftOut(policy, one)),
  );
}
