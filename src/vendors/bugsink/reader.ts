// Bugsink tells an event's release only when asked about that event. So each is read once, and a read has a limit of calls.
import { sumOf } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { plural } from '../../core/words.js';
import type { EventRow } from '../../kit/events.js';
import { Gap } from '../../kit/source.js';
import type { BugsinkApi, EventTags, ListedEvent } from './api.js';
import { Listing } from './listing.js';
import { rowOf } from './rows.js';

const CALLS_AT_ONCE = 4;
/** The most events that one reader keeps. It is what a project retains by default. */
const MOST_EVENTS = 10_000;

/** What one read may spend. */
export interface Allowance {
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
