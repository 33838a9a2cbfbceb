// Sentry's web API: the token, the rate limits, paging, and what its refusals mean.

import LinkHeader from 'http-link-header';
import { z } from 'zod';
import { duration, quote } from '../../core/words.js';
import { jsonOf } from '../../kit/json.js';
import { agentFor, curl } from '../../kit/net/agents.js';
import { excerpt, parseJson, refusal, retryAtOf } from '../../kit/net/answers.js';
import { type Answer, exchange } from '../../kit/net/request.js';
import { Gap, type Setup } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import { SCOPES, type SentryConfig } from './config.js';

const USUAL_CONCURRENCY = 12;
const FIRST_BACK_OFF_MS = 250;
const LONGEST_BACK_OFF_MS = 30_000;
/** A longer pause is reported as a gap, so that the progress line and the record say why nothing is read. */
const LONGEST_SILENT_WAIT_MS = 5000;

const rateLimited = (retryAt: number): Gap =>
  new Gap('unreachable', `rate limited (HTTP 429) for another ${duration(retryAt - Date.now())}`, {
    retryAt,
    next: "Raise `interval`, or verify the organization's services in one process, which shares its queries.",
  });

/** One queue for an organization's requests to one endpoint. It follows the rate-limit headers and the 429s. */
export class Limiter {
  #queue: { start(): void; refuse(gap: Gap): void }[] = [];
  #running = 0;
  /** One request goes first, to learn the limits. */
  #concurrency = 1;
  #allowance = { remaining: Infinity, resetAt: 0 };
  #pausedUntil = 0;
  #strikes = 0;
  #timer: NodeJS.Timeout | undefined;

  get pausedUntil(): number {
    const { remaining, resetAt } = this.#allowance;
    return Math.max(this.#pausedUntil, remaining <= 0 ? resetAt : 0);
  }

  async run(send: () => Promise<Answer>): Promise<Answer> {
    await new Promise<void>((start, refuse) => {
      this.#queue.push({ start, refuse });
      this.#pump();
    });
    try {
      const answer = await send();
      this.#learn(answer);
      return answer;
    } finally {
      this.#running -= 1;
      this.#pump();
    }
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const { refuse } of this.#queue.splice(0)) refuse(new Gap('unreachable', 'the run ended before it was asked'));
  }

  #pump(): void {
    clearTimeout(this.#timer);
    while (this.#queue.length > 0 && this.#running < this.#concurrency) {
      const waitMs = this.pausedUntil - Date.now();
      if (waitMs > LONGEST_SILENT_WAIT_MS) {
        for (const { refuse } of this.#queue.splice(0)) refuse(rateLimited(this.pausedUntil));
      } else if (waitMs > 0) {
        this.#timer = setTimeout(() => this.#pump(), waitMs);
        return;
      } else {
        this.#running += 1;
        this.#allowance.remaining -= 1;
        this.#queue.shift()?.start();
      }
    }
  }

  #learn(answer: Answer): void {
    const now = Date.now();
    const limit = (name: string): number => Number.parseFloat(answer.header(`x-sentry-rate-limit-${name}`) ?? '');
    const [remaining, resetAt] = [limit('remaining') - (this.#running - 1), limit('reset') * 1000];
    this.#concurrency = Math.max(
      1,
      Math.min(USUAL_CONCURRENCY, limit('concurrentlimit') || Infinity, limit('limit') || Infinity),
    );
    // Answers come out of order, so the lowest count of a window that is still open rules.
    const current = this.#allowance;
    if (resetAt > now && (current.resetAt <= now ? !Number.isNaN(remaining) : remaining < current.remaining))
      this.#allowance = { remaining, resetAt };
    if (answer.status !== 429) {
      this.#strikes = 0;
    } else {
      if (now >= this.#pausedUntil) this.#strikes += 1;
      const backOff = now + Math.min(LONGEST_BACK_OFF_MS, FIRST_BACK_OFF_MS * 2 ** (this.#strikes - 1));
      const asked = retryAtOf(answer) ?? (limit('remaining') > 0 ? 0 : resetAt);
      this.#pausedUntil = Math.max(this.#pausedUntil, asked > now ? asked : backOff);
    }
  }
}

const ANSWER_LIMIT_BYTES = 16 * MB;
const MOST_TRIES = 3;

export type Params = [name: string, value: string][];

/** Sentry understood the request and said no, for good: 400, 403 or 404. */
export class Refused extends Gap {
  readonly status: number;

  constructor(status: number, gap: Gap) {
    super(gap.report.reason, gap.message, gap.report);
    this.status = status;
  }
}

/** The organization's plan has no event search. No token changes that. */
export class NoEventSearch extends Refused {}

/** Null where the server has no such thing, or none for this token. */
export async function ifAvailable<Value>(read: Promise<Value>, statuses = [400, 403, 404]): Promise<Value | null> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof Refused && statuses.includes(error.status)) return null;
    throw error;
  }
}

const detailShape = z.object({
  detail: z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]),
});

const scopeOf = (path: string): string =>
  path.startsWith('projects/') ? 'project:read' : path.includes('/issues/') ? 'event:read' : 'org:read';

function explain(answer: Answer, path: string, token: string, { url, project }: SentryConfig): Gap {
  const { status } = answer;
  const said = detailShape.safeParse(jsonOf(answer.text)).data?.detail ?? excerpt(answer.text);
  const gap = refusal(answer, `a token with ${SCOPES} in SENTRY_AUTH_TOKEN`, said);
  if (status === 404 && answer.text.includes('Unimplemented API endpoint'))
    return new Gap('misconfigured', "the server is a Bugsink, which takes Sentry's events but has another API", {
      next: `Write \`tracker: { bugsink: { url: ${url}, project: ${project} } }\` in place of tracker.sentry, and set BUGSINK_TOKEN.`,
      question: 'The tracker is a Bugsink. Can you change tracker.sentry to tracker.bugsink, and set BUGSINK_TOKEN?',
    });
  if (status === 403 && /is required to access this endpoint/i.test(said))
    return new NoEventSearch(status, new Gap('denied', `the plan has no event search (${gap.message})`));
  if (status === 403) {
    const ciToken = token.startsWith('sntrys_')
      ? ' An organization token, as CI holds for source maps, cannot read events.'
      : '';
    const next = `Create an internal integration with ${SCOPES}, and put its token in SENTRY_AUTH_TOKEN.${ciToken}`;
    const question = `The Sentry token lacks ${scopeOf(path)}, or access to the project. Can you provide one with ${SCOPES}?`;
    return new Refused(
      status,
      new Gap('denied', `the token lacks ${scopeOf(path)} (${gap.message})`, { next, question }),
    );
  }
  // An overloaded store answers 400 too, and that one is worth another try.
  if (status === 400 && /timeout|timed out|try again|rate limit/i.test(said))
    return new Gap('unreachable', gap.message);
  return status === 400 || status === 404 ? new Refused(status, gap) : gap;
}

/** The cursor goes on our own URL: the link's host is the server's own setting, which is wrong behind a proxy. */
function nextCursor({ header }: Answer): string | undefined {
  let next: LinkHeader.Reference | undefined;
  try {
    [next] = LinkHeader.parse(header('link') ?? '').rel('next');
  } catch {
    throw new Gap('unreadable', 'its Link header cannot be read, so there may be more pages');
  }
  if (next?.results !== 'true') return undefined;
  if (!next.cursor) throw new Gap('partial', 'it has more pages, but gave no cursor');
  return next.cursor;
}

export class SentryApi {
  readonly config: SentryConfig;
  readonly setup: Setup;
  /** The same for all services that may share this project's answers. */
  readonly key: string;
  /** The same for all services of the organization. */
  readonly orgKey: string;
  #dispatcher: ReturnType<typeof agentFor>;

  constructor(config: SentryConfig, setup: Setup) {
    const { url, org, project, ca } = config;
    this.config = config;
    this.setup = setup;
    this.key = `sentry ${url} ${org} ${project}`;
    this.orgKey = `sentry ${url} ${org}`;
    this.#dispatcher = agentFor(setup, ca);
  }

  orgPath(endpoint: string): string {
    return `organizations/${this.config.org}/${endpoint}/`;
  }

  /** A command that asks as we do. The token stays a variable. */
  reproduce(path: string, params: Params = []): string {
    const query = params.flatMap(([name, value]) => ['--data-urlencode', quote(`${name}=${value}`)]);
    const url = quote(`${this.config.url}/api/0/${path}`);
    return [curl(this.config, '-G'), '-H "Authorization: Bearer $SENTRY_AUTH_TOKEN"', url, ...query].join(' ');
  }

  /** Sentry limits each endpoint by itself, across the organization's projects. */
  #limiterFor(path: string): Limiter {
    const [scope, , ...rest] = path.split('/');
    return this.setup.shared.one(
      `${this.orgKey} limiter ${scope} ${rest[scope === 'projects' ? 1 : 0]}`,
      () => new Limiter(),
      (limiter) => limiter.close(),
    );
  }

  async #send(path: string, params: Params): Promise<Answer> {
    const { env, shared, requestTimeoutMs: timeoutMs } = this.setup;
    const token = env.SENTRY_AUTH_TOKEN?.trim() ?? '';
    if (!/^[\x21-\x7e]+$/.test(token)) {
      const problem = `SENTRY_AUTH_TOKEN ${token ? 'has a space or a line break in it' : 'is not set'}`;
      throw new Gap('denied', problem, {
        next: `Set it to a token with ${SCOPES}.`,
        question: `${problem}. Can you provide a token with ${SCOPES}?`,
      });
    }
    let url = new URL(`${this.config.url}/api/0/${path}?${new URLSearchParams(params)}`);
    const request = {
      headers: { ...this.config.headers, authorization: `Bearer ${token}` },
      dispatcher: this.#dispatcher,
      signal: shared.signal,
      timeoutMs,
      limitBytes: ANSWER_LIMIT_BYTES,
    };
    const limiter = this.#limiterFor(path);
    for (let tries = 1; ; tries += 1) {
      const answer = await limiter.run(() => exchange({ ...request, url }));
      if (answer.status === 200) return answer;
      // A renamed project redirects to its new name. The token never follows a redirect out of the API.
      const moved = answer.status === 302 && URL.parse(answer.header('location') ?? '/', url.href);
      if (moved && moved.origin === url.origin && moved.pathname.includes('/api/0/') && tries < MOST_TRIES) url = moved;
      else if (answer.status !== 429) throw explain(answer, path, token, this.config);
      else if (tries >= MOST_TRIES) throw rateLimited(limiter.pausedUntil);
    }
  }

  async get<Shape extends z.ZodType>(
    path: string,
    params: Params,
    shape: Shape,
  ): Promise<{ body: z.output<Shape>; more: boolean }> {
    const answer = await this.#send(path, params);
    return { body: parseJson(answer, shape), more: nextCursor(answer) !== undefined };
  }

  /** The first `most` pages, and whether there are more. */
  async firstPages<Shape extends z.ZodType>(
    path: string,
    params: Params,
    shape: Shape,
    most: number,
  ): Promise<{ pages: z.output<Shape>[]; more: boolean }> {
    const pages: z.output<Shape>[] = [];
    let cursor: string | undefined;
    do {
      const answer = await this.#send(path, cursor ? [...params, ['cursor', cursor]] : params);
      pages.push(parseJson(answer, shape));
      cursor = nextCursor(answer);
    } while (cursor && pages.length < most);
    return { pages, more: cursor !== undefined };
  }
}
