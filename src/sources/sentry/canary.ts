// The canary shows that an event sent after the counted traffic can be read back by the query that would show errors.
import { z } from 'zod';
import { HOUR_MS } from '../../core/numbers.js';
import { refusal, retryAtOf } from '../net/answers.js';
import { Gap, type Poll, type Report, type Source } from '../source.js';
import type { SentryApi } from './api.js';
import { searchErrors, searchParams } from './events.js';
import { keysOf, projectOf } from './project.js';
import { CANARY_TAG, loadSdk, sendCanary } from './send.js';

const RETRY_REFUSED_MS = 10_000;

type Flight = { sentAt: number; id: string } | { sentAt: number; refused: string; retryAt: number };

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

async function launch(api: SentryApi, dsn: string): Promise<Flight> {
  await loadSdk();
  const sentAt = Date.now();
  const { id, answer } = await sendCanary(api, dsn);
  const limits = answer.header('x-sentry-rate-limits') ?? '';
  if (answer.status === 429 || /(^|,)\s*[\d.]+:([\w;]*\b(error|default)\b[\w;]*)?:/.test(limits)) {
    return {
      sentAt,
      refused: `HTTP ${answer.status} ${limits}`.trim(),
      retryAt: retryAtOf(answer) ?? sentAt + RETRY_REFUSED_MS,
    };
  }
  if (answer.status >= 200 && answer.status < 300) return { sentAt, id };
  throw new Gap('unreachable', `it could not be sent: ${refusal(answer, '').message}`, {
    next: "Check the DSN, and that its key is enabled. The app's events may be turned away too.",
  });
}

/** Lets one canary serve all services of a project that are ready at about the same time. */
class Dispatch {
  /** Services that will want a canary and have not asked yet. */
  readonly expected = new Set<Source>();
  #last: Flight | undefined;
  #next: { flight: Promise<Flight>; go(): void } | undefined;

  async flightAfter(cutAt: number, who: Source, gatherMs: number, send: () => Promise<Flight>): Promise<Flight> {
    if (this.#last && 'id' in this.#last && this.#last.sentAt >= cutAt) return this.#last;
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

export function canarySource(api: SentryApi, startedAt: number): Source {
  const { shared, config } = api.setup;
  const dispatch = shared.one(`${api.key} canary`, () => new Dispatch());
  const fields = { id: z.string() };
  let flight: { sentAt: number; id: string } | undefined;
  let doneAt = -Infinity;

  async function isBack({ id, sentAt }: { id: string; sentAt: number }, { notBefore }: Poll): Promise<boolean> {
    const find = (): Promise<{ id: string }[]> =>
      searchErrors(api, { fields, query: `id:${id}`, from: sentAt - HOUR_MS });
    return (await shared.recent(`${api.key} canary ${id}`, notBefore, find)).value.some((row) => row.id === id);
  }

  async function step(cutAt: number, poll: Poll): Promise<Report> {
    if (flight && flight.sentAt >= cutAt) {
      const back = await isBack(flight, poll);
      if (back) doneAt = flight.sentAt;
      return { kind: 'canary', state: back ? 'returned' : 'sent', ...flight };
    }
    const dsn = config.tracker.canary ? await dsnOf(api) : null;
    if (dsn === null) {
      dispatch.excuse(source);
      doneAt = Date.now();
      const detail = config.tracker.canary
        ? "no DSN is set, and none of the project's keys could be read"
        : 'tracker.canary is false';
      return { kind: 'canary', state: 'unavailable', sentAt: doneAt, detail };
    }
    const result = await dispatch.flightAfter(cutAt, source, Math.max(1000, 2 * config.interval), () =>
      launch(api, dsn),
    );
    if ('refused' in result)
      return {
        kind: 'canary',
        state: 'refused',
        sentAt: result.sentAt,
        detail: result.refused,
        retryAt: result.retryAt,
      };
    flight = result;
    return { kind: 'canary', state: 'sent', ...flight };
  }

  const source: Source = {
    id: 'sentry:canary',
    role: 'canary',
    name: 'the canary',
    reproduce: api.reproduce(
      api.orgPath('events'),
      searchParams({
        dataset: 'errors',
        fields: { id: z.string(), timestamp: z.string() },
        query: `project:${api.config.project} release:${CANARY_TAG}`,
        from: startedAt,
        until: startedAt + config.timeout + HOUR_MS,
      }),
    ),
    // The verdict waits for nothing else at this point.
    pace: 2,
    async read(poll) {
      const { live, cutAt } = poll.view;
      // The SDK takes a while to load, so that is done while the traffic comes in.
      if (live !== null && config.tracker.canary) await loadSdk();
      return cutAt === null || doneAt >= cutAt ? null : step(cutAt, poll);
    },
    close: () => dispatch.excuse(source),
  };
  if (config.tracker.canary) dispatch.expected.add(source);
  return source;
}
