// One search shows the versions and levels of all the service's records. Only a release with errors is asked about further.
import { eventsFrom } from '../../core/facts/errors.js';
import { isAccepted } from '../../core/facts/losses.js';
import { getOrCreate, MINUTE_MS } from '../../core/numbers.js';
import type { ReadingOf } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { since } from '../../core/ranges.js';
import { isOurs, isSuspect, isThisRelease } from '../../core/releases.js';
import { list } from '../../core/words.js';
import { SILENCE, SILENCE_ACCEPTED } from '../../kit/silence.js';
import type { Poll, Report, Source } from '../../kit/source.js';
import { Ages } from './ages.js';
import type { SearchApi } from './api.js';
import { SECTION } from './config.js';
import { countGroups, type Group, isError, isHere, totalOf } from './groups.js';
import { checkFields, layoutsIn, mentionsService, noRecords, stampedIn } from './layouts.js';
import { NO_LEVEL } from './levels.js';
import { OwnErrors } from './own-errors.js';
import { allOf } from './query.js';
import { silenceSince } from './silence.js';

/** Records from before the window show an earlier attempt, and an app whose clock is slow. */
const MARGIN_MS = 15 * MINUTE_MS;
const MOST_TAGS = 50;

type Tag = ReadingOf<'errors'>['tags'][number];

/** This release's comes first, and then those whose errors may be its own. */
function tagsOf(policy: Policy, groups: Group[]): Tag[] {
  const tags = new Map<string, Tag>();
  for (const group of groups) {
    const { environment, lastAt } = group;
    const release = isThisRelease(policy, group.version) ? policy.release : group.version;
    const empty = (): Tag => ({ release, environment, lastAt, errors: 0, lastErrorAt: null });
    const tag = getOrCreate(tags, JSON.stringify([release, environment]), empty);
    tag.lastAt = Math.max(tag.lastAt, lastAt);
    if (!isError(group)) continue;
    tag.errors += group.count;
    tag.lastErrorAt = Math.max(tag.lastErrorAt ?? 0, lastAt);
  }
  const weight = (tag: Tag): number =>
    isOurs(policy, tag) ? Number.MAX_VALUE : isSuspect(policy, tag) ? (tag.lastErrorAt ?? 1) : 0;
  return [...tags.values()].sort((a, b) => weight(b) - weight(a) || b.lastAt - a.lastAt).slice(0, MOST_TAGS);
}

export function unknownLevels(groups: Group[]): string | undefined {
  const levels = [...new Set(groups.filter(({ meaning }) => meaning === 'unknown').map(({ level }) => level))];
  if (levels.length === 0) return undefined;
  const names = levels.map((level) => (level === NO_LEVEL ? 'no level' : `the level "${level}"`));
  return `records with ${list(names)} may be errors. Say what they are in ${SECTION}.levels, as in { ${levels[0]}: ok }`;
}

/** What the record should say about records that the verdict does not rest on. */
function notesOn(policy: Policy, own: Group[], others: Group[]): string[] {
  const isUnsure = (group: Group): boolean =>
    group.meaning === 'unknown' && isSuspect(policy, { release: group.version, environment: group.environment });
  return [
    ...(own.some(({ level, meaning }) => level === NO_LEVEL && meaning === 'ok')
      ? [`Records with no level were taken as no errors, as ${SECTION}.levels says`]
      : []),
    ...(others.some(isUnsure) ? ['Records of another version, or of none, have levels that are not understood'] : []),
  ];
}

export function errorsSource(api: SearchApi): Source {
  const { config } = api;
  const [errors, ages] = [new OwnErrors(api), new Ages(api)];

  async function read(poll: Poll): Promise<Report> {
    const { policy, view, signal } = poll;
    const from = eventsFrom(view.windowStart ?? policy.startedAt);
    const range = since(Math.min(from, policy.startedAt) - MARGIN_MS);
    const layouts = await layoutsIn(api, range, signal);
    const groups = await countGroups(api, { layouts, range }, signal);
    if (groups.length === 0) throw noRecords(config, range);
    checkFields(config, layouts);

    const own = groups.filter((group) => isHere(policy, group) && isThisRelease(policy, group.version));
    const inWindow = groups.filter(({ lastAt }) => lastAt >= from);
    const ownInWindow = inWindow.filter((group) => own.includes(group));
    await errors.update(own.filter(isError), range.from, from, poll);
    const newest = Math.max(...own.map(({ lastAt }) => lastAt));
    const silence = ownInWindow.length > 0 ? await silenceSince(api, layouts, newest, poll) : undefined;
    const acceptsSilence = isAccepted(policy, SILENCE);

    // Nothing from here on throws a gap, so what is taken as reported is reported.
    const { issues, notes } = await ages.describe(errors.kindsSince(from), own.filter(isError), from, poll);
    notes.push(...notesOn(policy, ownInWindow, inWindow));
    if (errors.lacksMessagesSince(from))
      notes.push(`Errors with no message are neither new nor known. Check ${SECTION}.fields.message`);
    if (silence && acceptsSilence) notes.push(SILENCE_ACCEPTED);
    return {
      kind: 'errors',
      from,
      tags: tagsOf(policy, groups),
      stored: totalOf(groups),
      recount: errors.takeRecount(),
      issues,
      incomplete: errors.incomplete ?? unknownLevels(ownInWindow) ?? (acceptsSilence ? undefined : silence),
      ...(notes.length > 0 && { notes }),
    };
  }

  return {
    id: 'opensearch:errors',
    role: 'errors',
    name: api.name,
    reproduce: api.reproduce(allOf(mentionsService(config), stampedIn(config, since(Date.now() - MARGIN_MS)))),
    read,
  };
}
