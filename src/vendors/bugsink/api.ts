// The four calls that are made to Bugsink. Of an event, only its tags and level are kept.
import { z } from 'zod';
import { list, quote } from '../../core/words.js';
import { nearest } from '../../kit/nearest.js';
import { agentFor, curl, shown } from '../../kit/net/agents.js';
import { parseJson, refusal } from '../../kit/net/answers.js';
import { type Answer, exchange } from '../../kit/net/request.js';
import { Gap, type Setup } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import { type BugsinkConfig, CREDENTIALS, TOKEN_VARIABLE } from './config.js';

const ANSWER_LIMIT_BYTES = 16 * MB;
const MOST_PROJECT_PAGES = 20;

const time = z.iso.datetime({ offset: true }).transform(Date.parse);
const tag = z
  .union([z.string(), z.number()])
  .nullish()
  .transform((value) => String(value ?? '') || null);

const projectShape = z.object({
  id: z.number(),
  name: z.string(),
  slug: z.string(),
  dsn: z.url().nullish(),
  retention_max_event_count: z.number().optional(),
});

const issueShape = z.object({
  id: z.string(),
  friendly_id: z.string().optional(),
  calculated_type: z.string(),
  calculated_value: z.string(),
  first_seen: time,
  last_seen: time,
  digested_event_count: z.number(),
  /** The releases that have had it, in order. Older servers leave it out. */
  events_at: z.array(z.string()).optional(),
});

const entryShape = z.object({
  id: z.string(),
  event_id: z.string(),
  /** Its place among all events that the issue has had, from 1. */
  digest_order: z.number(),
  timestamp: time,
  ingested_at: time,
  digested_at: time,
});

const eventShape = z.object({ data: z.object({ release: tag, environment: tag, level: tag }) });

type Project = z.output<typeof projectShape>;
export type ListedIssue = z.output<typeof issueShape>;
export type ListedEvent = z.output<typeof entryShape>;
export type EventTags = z.output<typeof eventShape>['data'];

interface Page<Item> {
  items: Item[];
  /** Set when there are more. */
  cursor?: string;
}

export class BugsinkApi {
  readonly config: BugsinkConfig;
  readonly setup: Setup;
  readonly name: string;

  constructor(config: BugsinkConfig, setup: Setup) {
    this.config = config;
    this.setup = setup;
    this.name = `Bugsink's project ${config.project}`;
  }

  /** A command that lists the newest issues. The token stays a variable. */
  get reproduce(): string {
    const url = quote(`${shown(this.config.url).replace(/\/$/, '')}/api/canonical/0/issues/?sort=last_seen&order=desc`);
    return `${curl(this.config)} -H "Authorization: Bearer $${TOKEN_VARIABLE}" ${url}`;
  }

  project(): Promise<Project> {
    const { url, project } = this.config;
    return this.setup.shared.once(`bugsink ${url} project ${project}`, () => this.#findProject());
  }

  /** The 250 issues with the newest events. Further pages are not read, since new events shuffle them. */
  async issues(): Promise<Page<ListedIssue>> {
    const project = String((await this.project()).id);
    return this.#page('issues/', { project, sort: 'last_seen', order: 'desc' }, issueShape);
  }

  /** Newest first. The list has no release, environment or level. */
  events(issue: string, cursor?: string): Promise<Page<ListedEvent>> {
    return this.#page('events/', { issue, order: 'desc', ...(cursor && { cursor }) }, entryShape);
  }

  /** Each event is asked for once. Null if it has been deleted since it was listed. */
  tagsOf(id: string): Promise<EventTags | null> {
    return this.setup.shared.once(`bugsink ${this.config.url} event ${id}`, async () => {
      const answer = await this.#get(`events/${encodeURIComponent(id)}/`, {});
      return answer.status === 404 ? null : this.#body(answer, eventShape).data;
    });
  }

  async #findProject(): Promise<Project> {
    const wanted = this.config.project;
    const all: Project[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages === 0 || (cursor && pages < MOST_PROJECT_PAGES); pages += 1) {
      const page = await this.#page('projects/', cursor ? { cursor } : {}, projectShape);
      all.push(...page.items);
      cursor = page.cursor;
    }
    // Two teams may each have a project of one name, so a name counts only if it is the only one.
    const named = all.filter(({ name, id }) => name === wanted || String(id) === wanted);
    const found = all.find(({ slug }) => slug === wanted) ?? (named.length === 1 ? named[0] : undefined);
    if (found) {
      this.setup.secrets.addFrom(found.dsn);
      return found;
    }
    const slugs = all.map(({ slug }) => slug);
    const close = nearest(wanted, slugs);
    const hint = close ? `Is it ${close}?` : `It shows ${list(slugs, 8) || 'none to this token'}. Which is it?`;
    throw new Gap('misconfigured', `there is no such project; there are: ${list(slugs, 8) || 'none'}`, {
      next: 'Correct tracker.bugsink.project.',
      question: `Bugsink has no project ${wanted}. ${hint}`,
    });
  }

  async #page<Item extends z.ZodType>(
    path: string,
    params: Record<string, string>,
    item: Item,
  ): Promise<Page<z.output<Item>>> {
    const shape = z.object({ next: z.string().nullable(), results: z.array(item) });
    const { next, results } = this.#body(await this.#get(path, params), shape);
    // Only the cursor is taken: the link's host is wrong behind a proxy, and the token must not follow it.
    const cursor = next === null ? undefined : URL.parse(next)?.searchParams.get('cursor');
    if (next !== null && !cursor) throw new Gap('partial', 'it has more pages, but gave no cursor');
    return { items: results, cursor: cursor ?? undefined };
  }

  #body<Shape extends z.ZodType>(answer: Answer, shape: Shape): z.output<Shape> {
    if (answer.status !== 200) throw refusal(answer, CREDENTIALS);
    return parseJson(answer, shape);
  }

  #get(path: string, params: Record<string, string>): Promise<Answer> {
    const { config, setup } = this;
    const token = setup.env[TOKEN_VARIABLE]?.trim() ?? '';
    if (!/^[\x21-\x7e]+$/.test(token)) {
      const problem = `${TOKEN_VARIABLE} ${token ? 'has a space or a line break in it' : 'is not set'}`;
      throw new Gap('denied', problem, { next: `Put ${CREDENTIALS}.`, question: `${problem}. Can you provide it?` });
    }
    return exchange({
      url: new URL(`${config.url}/api/canonical/0/${path}?${new URLSearchParams(params)}`),
      headers: { ...config.headers, authorization: `Bearer ${token}` },
      dispatcher: agentFor(setup, config.ca),
      signal: setup.shared.signal,
      timeoutMs: setup.requestTimeoutMs,
      limitBytes: ANSWER_LIMIT_BYTES,
    });
  }
}
