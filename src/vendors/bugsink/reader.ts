// Bugsink's events as rows. It tells an event's release only when asked about that event, so each is read once, and a read
// has a limit of calls.

import { sumOf } from '../../core/numbers.js';
import type { Issue } from '../../core/observations.js';
import type { Range } from '../../core/ranges.js';
import { answersAs } from '../../core/releases.js';
import { plural } from '../../core/words.js';
import { type EventRow, secondsAround } from '../../kit/events.js';
import { shown } from '../../kit/net/agents.js';
import { Gap } from '../../kit/source.js';
import { TEST_ENVIRONMENT } from '../../kit/test-event.js';
import type { BugsinkApi, EventTags, ListedEvent, ListedIssue } from './api.js';

/** An event with no level is an error, and so is one with a level that is not known. */
const NO_ERRORS = ['debug', 'info', 'log', 'warning', 'warn'];

function issueOf({ config, setup }: BugsinkApi, listed: ListedIssue, from: number): Issue {
  const [firstRelease] = listed.events_at ?? [];
  const isNew = firstRelease === undefined ? listed.first_seen >= from : answersAs(setup.config.release, firstRelease);
  return {
    id: listed.friendly_id ?? listed.id,
    alias: listed.id,
    title: [listed.calculated_type, listed.calculated_value].filter(Boolean).join(': '),
    link: shown(`${config.url}/issues/issue/${encodeURIComponent(listed.id)}/event/last/`),
    age: isNew ? 'new' : 'known',
  };
}

/** The app's own stamp, unless its clock puts the event after its arrival, or before a window in which it arrived. */
function timeOf({ timestamp, ingested_at: arrival }: ListedEvent, from: number): number {
  return timestamp > arrival || timestamp < from ? arrival : timestamp;
}

/** Null for a test event, which is not the app's. `from` is the start of the time that is being read. */
export function rowOf(
  api: BugsinkApi,
  { issue, event, tags }: { issue: ListedIssue; event: ListedEvent; tags: EventTags },
  from: number,
): EventRow | null {
  const { release, environment, level } = tags;
  if (environment === TEST_ENVIRONMENT) return null;
  const isError = !NO_ERRORS.includes(level?.toLowerCase() ?? '');
  const range = secondsAround(timeOf(event, from));
  return { ...range, release, environment, isError, count: 1, issue: isError ? issueOf(api, issue, from) : undefined };
}

/** Of 250 events each. */
const MOST_PAGES = 20;

/** The events of one issue, listed back to a time. Only what has been added since is asked for again. */
class Listing {
  issue: ListedIssue;
  /** By their place in the issue. */
  #events = new Map<number, ListedEvent>();
  /** All events that Bugsink still had from the time `from` on, up to the place `upTo`, are listed. */
  #covered = { from: Infinity, upTo: 0 };

  constructor(issue: ListedIssue) {
    this.issue = issue;
  }

  covers(from: number): boolean {
    return this.#covered.from <= from && this.#covered.upTo >= this.issue.digested_event_count;
  }

  /** Returns how many calls it made. */
  async extend(api: BugsinkApi, from: number): Promise<number> {
    const { id, digested_event_count: upTo } = this.issue;
    const listedUpTo = this.#covered.from <= from ? this.#covered.upTo : 0;
    let cursor: string | undefined;
    for (let pages = 1; pages <= MOST_PAGES; pages += 1) {
      const page = await api.events(id, cursor);
      for (const event of page.items) this.#events.set(event.digest_order, event);
      cursor = page.cursor;
      if (!cursor || page.items.some((event) => event.digested_at < from || event.digest_order <= listedUpTo)) {
        this.#covered = { from, upTo };
        return pages;
      }
    }
    return MOST_PAGES;
  }

  /** Those that arrived at `from` or later, newest first. */
  since(from: number): ListedEvent[] {
    const events = [...this.#events.values()].filter((event) => event.ingested_at >= from);
    return events.sort((a, b) => b.digest_order - a.digest_order);
  }

  /** How many events from `from` on Bugsink certainly had, and deleted for its retention before they were listed. */
  evictedSince(from: number): number {
    const { first_seen: firstAt, last_seen: lastAt, digested_event_count: last } = this.issue;
    if (lastAt < from || !this.covers(from)) return 0;
    const first = firstAt >= from ? 1 : Math.min(last, this.since(from).at(-1)?.digest_order ?? last);
    const listed = [...this.#events.keys()].filter((place) => place >= first && place <= last);
    return last - first + 1 - listed.length;
  }
}

const CALLS_AT_ONCE = 4;
/** The most events that one reader keeps. It is what a project retains by default. */
const MOST_EVENTS = 10_000;

/** What one read may spend. */
interface Allowance {
  calls: number;
  ms: number;
}

export interface Events {
  rows: EventRow[];
  /** The events that were listed, read or not. */
  listed: ListedEvent[];
  /** Why there may be more rows. */
  incomplete?: string;
  /** How many are known to have been deleted. */
  evicted: number;
}

export class EventReader {
  #api: BugsinkApi;
  #listings = new Map<string, Listing>();
  #tags = new Map<string, EventTags | null>();

  constructor(api: BugsinkApi) {
    this.#api = api;
  }

  /** What is left over after the allowance is read the next time. */
  async read({ from, until }: Range, { calls: mostCalls, ms }: Allowance): Promise<Events> {
    const began = Date.now();
    const { listings, isCrowded } = await this.#activeSince(from);
    let calls = 1;
    // Half is kept for reading events, so that errors show even while issues wait.
    for (const listing of listings)
      if (!listing.covers(from) && calls < mostCalls / 2 && (calls === 1 || Date.now() < began + ms / 2))
        calls += await listing.extend(this.#api, from);

    const events = listings.flatMap((listing) =>
      listing
        .since(from)
        .filter((event) => event.ingested_at < until)
        .map((event, rank) => ({ issue: listing.issue, event, rank })),
    );
    // The newest event of each issue comes first, so that a flood of one kind hides no other.
    const waiting = events.filter(({ event }) => !this.#tags.has(event.id)).sort((a, b) => a.rank - b.rank);
    const room = Math.max(0, Math.min(mostCalls - calls, MOST_EVENTS - this.#tags.size));
    const ids = waiting.slice(0, room).map(({ event }) => event.id);
    await this.#readTags(ids, began + ms);
    const unread = waiting.filter(({ event }) => !this.#tags.has(event.id)).length;

    const unlisted = listings.filter((listing) => !listing.covers(from)).length;
    const reasons = [
      isCrowded && 'more issues are active than Bugsink lists at once',
      unlisted > 0 && `the events of ${plural(unlisted, 'issue')} have not been listed`,
      unread > 0 && `${plural(unread, 'event')} had yet to be read, at one call each`,
    ];
    const deleted = events.filter(({ event }) => this.#tags.get(event.id) === null).length;
    return {
      rows: events.flatMap(({ issue, event }) => {
        const tags = this.#tags.get(event.id);
        return (tags && rowOf(this.#api, { issue, event, tags }, from)) ?? [];
      }),
      listed: events.map(({ event }) => event),
      incomplete: reasons.find((reason) => reason !== false),
      evicted: deleted + sumOf(listings, (listing) => listing.evictedSince(from)),
    };
  }

  /** An issue that is deleted during the run stays here, since its errors did happen. */
  async #activeSince(from: number): Promise<{ listings: Listing[]; isCrowded: boolean }> {
    const { items, cursor } = await this.#api.issues();
    const active = items.filter((issue) => issue.last_seen >= from);
    for (const issue of active) {
      const listing = this.#listings.get(issue.id) ?? new Listing(issue);
      listing.issue = issue;
      this.#listings.set(issue.id, listing);
    }
    // The youngest issues are the likeliest to be this release's.
    const listings = [...this.#listings.values()]
      .filter(({ issue }) => issue.last_seen >= from)
      .sort((a, b) => b.issue.first_seen - a.issue.first_seen);
    return { listings, isCrowded: cursor !== undefined && active.length === items.length };
  }

  /** A server that is slow or fails under a flood must not keep the errors that have been read from the verdict. */
  async #readTags(ids: string[], deadline: number): Promise<void> {
    for (let start = 0; start < ids.length && (start === 0 || Date.now() < deadline); start += CALLS_AT_ONCE) {
      const some = ids.slice(start, start + CALLS_AT_ONCE);
      try {
        await Promise.all(some.map(async (id) => this.#tags.set(id, await this.#api.tagsOf(id))));
      } catch (error) {
        if (start === 0 || !(error instanceof Gap)) throw error;
        return;
      }
    }
  }
}
