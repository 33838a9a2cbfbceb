// Sends the test event through Sentry's SDK, once for all services of a project.
import { SECOND_MS } from '../../core/numbers.js';
import { Gap, type Source } from '../../kit/source.js';
import { type Flight, loadSdk, sendTestEvent, type TestEventPath, testEventReader } from '../../kit/test-event.js';
import type { SentryApi } from './api.js';
import { type Counters, testEventSearch } from './counters.js';
import { keysOf, projectOf } from './projects.js';
import { searchParams } from './search.js';

/** Null when there is none to be had. */
export async function dsnOf(api: SentryApi): Promise<string | null> {
  const dsn = api.config.dsn ?? (await keysOf(api))?.find(({ isActive }) => isActive)?.dsn?.public;
  const { id, slug } = await projectOf(api);
  const target = dsn?.split('/').at(-1);
  if (dsn && target !== id) {
    throw new Gap('misconfigured', `the DSN belongs to project ${target}, but ${slug} is project ${id}`, {
      next: "Correct tracker.sentry.project, or the DSN. With no DSN set, one of the project's own keys is used.",
    });
  }
  return dsn ?? null;
}

/** Lets one test event serve all services of a project that are ready at about the same time. */
class Dispatch {
  /** Services that will want a test event and have not asked yet. */
  readonly expected = new Set<Source>();
  #last: Flight | undefined;
  #next: { flight: Promise<Flight>; go(): void } | undefined;

  async flightAfter(earliest: number, who: Source, gatherMs: number, send: () => Promise<Flight>): Promise<Flight> {
    if (this.#last && 'id' in this.#last && this.#last.sentAt >= earliest) return this.#last;
    this.#next ??= this.#gather(gatherMs, send);
    const { flight } = this.#next;
    this.excuse(who);
    return flight;
  }

  excuse(who: Source): void {
    this.expected.delete(who);
    if (this.expected.size === 0) this.#next?.go();
  }

  #gather(gatherMs: number, send: () => Promise<Flight>): { flight: Promise<Flight>; go(): void } {
    let go = (): void => {};
    const gathered = new Promise<void>((resolve) => {
      go = resolve;
    });
    const timer = setTimeout(go, gatherMs);
    const flight = gathered.then(async () => {
      clearTimeout(timer);
      this.#next = undefined;
      this.#last = await send();
      return this.#last;
    });
    return { flight, go };
  }
}

export function canarySource(api: SentryApi, counters: Counters, startedAt: number): Source {
  const { shared, config } = api.setup;
  const dispatch = shared.one(`${api.key} canary`, () => new Dispatch());
  const gatherMs = Math.max(SECOND_MS, 2 * config.interval);
  const path: TestEventPath = {
    async send(earliest) {
      const dsn = await dsnOf(api);
      if (dsn !== null) return dispatch.flightAfter(earliest, source, gatherMs, () => sendTestEvent(api, dsn));
      dispatch.excuse(source);
      return { unavailable: "no DSN is set, and none of the project's keys could be read" };
    },
    find: (ids, { policy, notBefore }) => counters.use((counter) => counter.findTestEvent(ids, policy, notBefore)),
  };
  const readTestEvent = testEventReader(path, config);
  const shown = testEventSearch(startedAt);
  const source: Source = {
    id: 'sentry:canary',
    role: 'canary',
    name: 'the test event',
    reproduce: api.reproduce(
      api.orgPath('events'),
      searchParams({ ...shown, query: `project:${api.config.project} ${shown.query}` }),
    ),
    // The verdict waits for nothing else at this point.
    pace: 2,
    async read(poll) {
      // The SDK takes a while to load, so that is done while the traffic comes in.
      if (poll.view.live !== null && config.tracker.canary) await loadSdk();
      return readTestEvent(poll);
    },
    close: () => dispatch.excuse(source),
  };
  if (config.tracker.canary) dispatch.expected.add(source);
  return source;
}
