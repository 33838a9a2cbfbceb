// OpenTelemetry's Node SDK counts the scrapes of its own page among the app's requests: as GETs with a 200 and no route.
import { MINUTE_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { firstOf, type Labels, plainName } from './labels.js';

/** Only Node's exporter leaves the unit out of the name. */
const NODE_NAME = /^http_server_(request_)?duration_(count|bucket)$/;

export const countsOwnScrapes = (name: string): boolean => NODE_NAME.test(plainName(name));

const looksLikeScrape = (labels: Labels): boolean =>
  firstOf(labels, ['http_request_method', 'http_method']) === 'GET' &&
  firstOf(labels, ['http_response_status_code', 'http_status_code']) === '200';

export class SdkScrapes {
  #hasRoutes = false;
  #hasLookalikes = false;
  #owed = 0;

  /** Show it every series of such a counter before asking about any. */
  survey(labels: Labels, route: string | null): void {
    this.#hasRoutes ||= route !== null;
    this.#hasLookalikes ||= route === null && looksLikeScrape(labels);
  }

  /** Where the app's requests have routes, this series has the scrapes to itself. */
  areApartIn(labels: Labels, route: string | null): boolean {
    return this.#hasRoutes && route === null && looksLikeScrape(labels);
  }

  /** Without routes, nothing shows how many others scrape the page. So many scrapes are assumed in `ms`. */
  ofOthers(policy: Policy, ms: number): number {
    if (!this.#hasLookalikes || this.#hasRoutes) return 0;
    this.#owed += (policy.traffic.backgroundPerMinute * ms) / MINUTE_MS;
    const whole = Math.max(0, Math.ceil(this.#owed));
    this.#owed -= whole;
    return whole;
  }

  notes({ traffic: { backgroundPerMinute } }: Policy): string[] {
    if (!this.#hasLookalikes) return [];
    if (this.#hasRoutes) return ["GETs with a 200 and no http_route were taken for scrapes of the SDK's page"];
    return [
      `The SDK counts scrapes of its page as requests, and shows no http_route to tell them by. So ${backgroundPerMinute} a minute were taken off for each replica (traffic.backgroundPerMinute)`,
    ];
  }
}
