import { fitsGlob } from './glob.js';
import type { Tag } from './observations.js';
import type { Policy } from './policy.js';

const versionOf = (release: string): string => release.slice(release.lastIndexOf('@') + 1).replace(/^v(?=\d)/, '');
const isSha = (text: string): boolean => /^[0-9a-f]{7,64}$/.test(text) && /[a-f]/.test(text);

/**
 * Whether a header, JSON field or label names the release. Apps often report `2.0.0` for `shop@2.0.0`, or a short SHA.
 * The tracker's tags are never compared this way: there, only the exact text counts.
 */
export function namesRelease(release: string, reported: string): boolean {
  if (reported === release) return true;
  if (reported.includes('@') && release.includes('@')) return false;
  const [ours, theirs] = [versionOf(release), versionOf(reported)];
  return ours === theirs || (isSha(ours) && isSha(theirs) && (ours.startsWith(theirs) || theirs.startsWith(ours)));
}

type Labels = Pick<Tag, 'release' | 'environment'>;

export const isOurs = (policy: Policy, tag: Labels): boolean =>
  tag.release === policy.release && tag.environment === policy.tracker.environment;

/** Errors under this tag may be this release's, filed wrongly. */
export function isSuspect(policy: Policy, tag: Labels): boolean {
  const here = tag.environment === null || tag.environment.toLowerCase() === policy.tracker.environment.toLowerCase();
  const excused = policy.errors.ignoreReleases.some((pattern) => fitsGlob(pattern, tag.release ?? ''));
  return here && !isOurs(policy, tag) && (!excused || tag.release === policy.release);
}

export const describeTag = (tag: Labels): string =>
  `${tag.release ?? 'no release'} in ${tag.environment ?? 'no environment'}`;
