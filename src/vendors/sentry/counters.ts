// Chooses the way to count that the organization's plan allows.
import { Gap } from '../../kit/source.js';
import { NoEventSearch, Refused, type SentryApi } from './api.js';
import type { Counter } from './counter.js';
import { EventCounter } from './event-counter.js';
import { IssueCounter } from './issue-counter.js';

export const NO_SEARCH_NOTE =
  'This Sentry has no event search, so errors were counted in the issue list. It does not name other releases, or show spans and logs';

export class Counters {
  readonly events: EventCounter;
  readonly issues: IssueCounter;
  #plan: { hasSearch: boolean };

  constructor(api: SentryApi) {
    this.events = new EventCounter(api);
    this.issues = new IssueCounter(api);
    this.#plan = api.setup.shared.one(`${api.orgKey} plan`, () => ({ hasSearch: true }));
  }

  get hasSearch(): boolean {
    return this.#plan.hasSearch;
  }

  async use<Result>(work: (counter: Counter) => Promise<Result>): Promise<Result> {
    try {
      if (this.#plan.hasSearch) return await work(this.events);
    } catch (error) {
      // Older servers answer 404 on such a plan, but so does a server that is no Sentry.
      if (error instanceof Refused && error.status === 404)
        throw new Gap('misconfigured', 'this server or plan has no events API (HTTP 404)', {
          next: 'prodproof needs the events API of sentry.io or a self-hosted Sentry. GlitchTip and Bugsink have none.',
          question: "Sentry's events API answered 404. Is this the right server, and does the plan include the API?",
        });
      if (!(error instanceof NoEventSearch)) throw error;
      this.#plan.hasSearch = false;
    }
    return work(this.issues);
  }
}
