// This release's errors. One search shows the versions and levels of all the service's records, and only a release with
// errors is asked about further.

import { eventsFrom } from '../../core/facts/errors.js';
import { isAccepted } from '../../core/facts/losses.js';
import { floorTo, getOrCreate, MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import type { ErrorBucket, ReadingOf } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { type Range, since } from '../../core/ranges.js';
import { isSuspect, isThisRelease } from '../../core/releases.js';
import { list, number, plural } from '../../core/words.js';
import { addToTag, tellingTags } from '../../kit/events.js';
import { SILENCE, SILENCE_ACCEPTED, STEADY, silenceAfter, TOO_LONG } from '../../kit/silence.js';
import type { Poll, Report, Source } from '../../kit/source.js';
import { Ages } from './ages.js';
import { allOf, type SearchApi } from './api.js';
import { SECTION } from './config.js';
import { NO_LEVEL } from './fields.js';
import { countGroups, type Group, isError, isHere, totalOf } from './groups.js';
import { checkFields, type Layout, layoutsIn, mentionsService, noRecords, stampedIn } from './layouts.js';
import { checkSearch, type Kind, type Records, readRecords } from './records.js';

/** A run reads at most about so many of the window's, and so many of those from before it. */
const MOST_RECORDS = { inWindow: 20_000, before: 1000 };

interface Recount {
  from: number;
  buckets: ErrorBucket[];
}

/** Keeps this release's error records, and turns them into counts by second and kind. */
class OwnErrors {
  /** Why the counts may be too low. */
  incomplete: string | undefined;
  #api: SearchApi;
  #records: Records = new Map();
  #reported = new Set<string>();
  #readFor = '';

  constructor(api: SearchApi) {
    this.#api = api;
  }

  /** `groups` are this release's errors from `start` on, and the window opens at `from`. */
  async update(groups: Group[], start: number, from: number, { policy, signal }: Poll): Promise<void> {
    const expected = totalOf(groups);
    const state = `${expected} ${start} ${from}`;
    if (state === this.#readFor || this.#records.size > MOST_RECORDS.inWindow + MOST_RECORDS.before) return;
    const { ignoreQueries } = policy.errors;
    const read = (range: Range, most: number): ReturnType<typeof readRecords> =>
      readRecords(this.#api, { groups, range, most, ignoreQueries }, this.#records, signal);
    const [first] = groups;
    if (first && this.#records.size === 0)
      for (const search of ignoreQueries) await checkSearch(this.#api, search, first.layout.scope, signal);
    const earlier = await read({ from: start, until: from }, MOST_RECORDS.before);
    const { total, unread } = await read(since(from), MOST_RECORDS.inWindow);
    if (this.#records.size > MOST_RECORDS.inWindow + MOST_RECORDS.before)
      this.incomplete = `it has more than the ${number(MOST_RECORDS.inWindow)} that are read`;
    else if (unread > 0) this.incomplete = `${plural(unread, 'record')} of ${number(total)} could not be read`;
    else if (earlier.total + total < expected)
      this.incomplete = `one search shows ${number(expected)}, and the next only ${number(earlier.total + total)}`;
    else [this.incomplete, this.#readFor] = [undefined, state];
  }

  lacksMessagesSince(from: number): boolean {
    return [...this.#records.values()].some(({ at, kind }) => at >= from && !kind);
  }

  kindsSince(from: number): Kind[] {
    const kinds = [...this.#records.values()].flatMap(({ at, kind }) => (at >= from && kind) || []);
    return [...new Map(kinds.map((kind) => [kind.id, kind])).values()];
  }

  /** All counts from the oldest record on that has not been reported. Undefined if there is none. */
  takeRecount(): Recount | undefined {
    let from = Infinity;
    for (const [key, { at }] of this.#records) {
      if (!this.#reported.has(key)) from = Math.min(from, floorTo(at, SECOND_MS));
      this.#reported.add(key);
    }
    const buckets = new Map<string, ErrorBucket>();
    for (const { at, kind, ignoredBy } of this.#records.values()) {
      if (at < from) continue;
      const second = floorTo(at, SECOND_MS);
      const empty = { issue: kind?.id ?? null, from: second, until: second + SECOND_MS, count: 0, ignoredBy };
      getOrCreate(buckets, JSON.stringify(empty), () => empty).count += 1;
    }
    return from < Infinity ? { from, buckets: [...buckets.values()] } : undefined;
  }
}

/** Says so if a service that logged steadily has gone silent while its requests go on. `lastAt` is the time of this release's newest record. */
async function silenceSince(
  api: SearchApi,
  layouts: Layout[],
  lastAt: number,
  { policy, view: { live, lastRequestAt = 0 }, signal }: Poll,
): Promise<string | undefined> {
  const silentMs = lastRequestAt - lastAt;
  if (live === null || silentMs < TOO_LONG.leastMs) return undefined;
  const range = { from: lastAt - STEADY.ofMs, until: lastAt + 1 };
  const groups = await countGroups(api, { layouts, range, stepMs: SECOND_MS }, signal);
  // An app that is quiet otherwise may log much while it starts.
  const serving = groups.filter(
    (one) => isHere(policy, one) && (one.lastAt >= live || !isThisRelease(policy, one.version)),
  );
  return silenceAfter(
    serving.map((one) => one.lastAt),
    lastAt,
    silentMs,
  );
}

/** Records from before the window show an earlier attempt, and an app whose clock is slow. */
const MARGIN_MS = 15 * MINUTE_MS;

/** Under this release's own name, however its records spell it. */
function tagsOf(policy: Policy, groups: Group[]): ReadingOf<'errors'>['tags'] {
  const tags = new Map<string, ReadingOf<'errors'>['tags'][number]>();
  for (const group of groups) {
    const { environment, lastAt } = group;
    const release = isThisRelease(policy, group.version) ? policy.release : group.version;
    addToTag(tags, { release, environment, lastAt }, isError(group) ? group.count : 0);
  }
  return tellingTags(policy, [...tags.values()]);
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
