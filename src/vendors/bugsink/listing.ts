// The events of one issue, listed back to a time. Only what has been added since is asked for again.
import type { BugsinkApi, ListedEvent, ListedIssue } from './api.js';

/** Of 250 events each. */
const MOST_PAGES = 20;

export class Listing {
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
