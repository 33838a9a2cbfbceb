// Counts past errors with the issue list, on a plan without event search. It cannot name releases, so they are searched for.
import type { Policy } from '../../core/policy.js';
import type { Range } from '../../core/ranges.js';
import { appOf, isReleaseBefore, releasesBefore, versionOf } from '../../core/releases.js';
import type { SentryApi } from './api.js';
import { andAlso } from './counter.js';
import { ownTags, quoted, term } from './events.js';
import { countIssues, ERRORS, withoutExcused } from './issue-counter.js';
import {
  joined,
  markIgnored,
  mostSlices,
  overhangOf,
  type PastCounts,
  type PastEvents,
  type PastQuestion,
  slicesOf,
} from './past-counts.js';

/** Searches for the other releases, in the order of `releasesBefore`. */
export function searchesForOthers(policy: Policy): string[] {
  // The list names no releases, so the usual spellings of this one are left out by name.
  const version = versionOf(policy.release);
  const spellings = [...new Set([policy.release, version, `v${version}`])];
  const others = [...spellings.map((one) => `!${term('release', one)}`), ...withoutExcused(policy)].join(' ');
  return [
    ...(appOf(policy) ? [`release:${quoted(appOf(policy)).replace(/"$/, '*"')} ${others}`] : []),
    `has:release ${others}`,
    ...(isReleaseBefore(policy, null) ? ['!has:release'] : []),
  ];
}

export const searchForAny = (releases: string[]): string => `release:[${releases.map(quoted).join(',')}]`;

export async function listSlice(api: SentryApi, policy: Policy, releases: string, slice: Range): Promise<PastCounts> {
  const query = `${term('environment', policy.tracker.environment)} ${releases} ${ERRORS}`;
  const read = async (filter?: string): Promise<PastCounts> => {
    const { counts, more } = await countIssues(api, andAlso(query, filter), slice);
    return { counts: counts.map((one) => ({ ...one, release: null, isError: true })), more };
  };
  return markIgnored(policy, await read(), read);
}

/** The first of the searches that finds an event. */
async function firstToFind(
  api: SentryApi,
  { policy, range }: PastQuestion,
  searches: string[],
): Promise<string | null> {
  for (const releases of searches) {
    const { counts } = await countIssues(api, `${term('environment', policy.tracker.environment)} ${releases}`, range);
    if (counts.length > 0) return releases;
  }
  return null;
}

export async function listPast(api: SentryApi, question: PastQuestion): Promise<PastEvents> {
  const { policy, range, ofSessions } = question;
  const named = releasesBefore(policy, [], ofSessions).filter((release) => release !== null);
  const others = searchesForOthers(policy);
  // The sessions may all be those of another app in the project.
  const ownApp = named.some((release) => release.startsWith(appOf(policy))) ? [] : others.slice(0, 1);
  const [own, found] = await Promise.all([
    countIssues(api, ownTags(policy), range),
    firstToFind(api, question, named.length > 0 ? [...ownApp, searchForAny(named)] : others),
  ]);
  const releases = found !== null && ownApp.includes(found) ? [] : named;
  if (found === null) return { releases, counts: [], more: false, attempts: own.counts };
  const slices = [...slicesOf(range, mostSlices(api, policy)), ...overhangOf(question)];
  const parts = await Promise.all(slices.map((slice) => listSlice(api, policy, found, slice)));
  return { releases, ...joined(parts), attempts: own.counts };
}
