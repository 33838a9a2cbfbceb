// Titles, links and ages of issues. Counts never come from here: an issue's count spans all releases.
import { z } from 'zod';
import { HOUR_MS } from '../../core/numbers.js';
import type { Issue } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { iso } from '../../core/words.js';
import { Gap } from '../source.js';
import { ifAvailable, type Params, Refused, type SentryApi } from './api.js';
import { stamp, term } from './events.js';
import { projectOf } from './project.js';

/** After so many failed look-ups an error is reported without its age, rather than not at all. */
const MOST_TRIES = 3;

const issueShape = z.object({
  id: z.union([z.string(), z.number()]).transform(String),
  title: z.string(),
  permalink: z.string().nullish(),
  status: z.string().nullish(),
  substatus: z.string().nullish(),
  firstSeen: stamp.nullish(),
  lifetime: z.object({ firstSeen: stamp.nullish() }).nullish(),
});

const activityShape = z.object({
  activity: z.array(
    z.object({ type: z.string(), dateCreated: stamp, data: z.object({ version: z.string().nullish() }).nullish() }),
  ),
});

export type Background = Pick<Issue, 'title' | 'link' | 'age'>;

export class IssueBook {
  /** Set when the token may not read issues. */
  question: string | undefined;
  #api: SentryApi;
  #known = new Map<string, Background>();
  #failures = 0;

  constructor(api: SentryApi) {
    this.#api = api;
  }

  get(issueId: string): Background | undefined {
    return this.#known.get(issueId);
  }

  /** `firstAt` has, for each issue, the time of its first event in this release. */
  async lookUp(policy: Policy, from: number, firstAt: Map<string, number>): Promise<void> {
    if (this.question || [...firstAt.keys()].every((id) => this.#known.has(id))) return;
    try {
      const [listed, born] = await Promise.all([
        this.#list(term('release', policy.release), from),
        this.#list(term('firstRelease', policy.release), from),
      ]);
      for (const issue of listed) {
        const first = firstAt.get(issue.id);
        if (first === undefined || this.#known.has(issue.id)) continue;
        // Older takes positive evidence, since a search that Sentry does not understand also finds nothing.
        const older =
          (issue.lifetime?.firstSeen ?? issue.firstSeen ?? Infinity) < first && !born.some(({ id }) => id === issue.id);
        const age = !older ? 'new' : (await this.#cameBack(issue, policy, from)) ? 'regressed' : 'known';
        this.#known.set(issue.id, { title: issue.title, link: issue.permalink ?? undefined, age });
      }
    } catch (error) {
      if (error instanceof Refused) this.question = error.report.question;
      else if (!(error instanceof Gap) || ++this.#failures < MOST_TRIES) throw error;
    }
  }

  async #list(query: string, from: number): Promise<z.output<typeof issueShape>[]> {
    const api = this.#api;
    const params: Params = [
      ['project', (await projectOf(api)).id],
      ['query', query],
      ['start', iso(from)],
      ['end', iso(Date.now() + HOUR_MS)],
      ['limit', '100'],
    ];
    return (await api.pages(api.orgPath('issues'), params, z.array(issueShape))).flat();
  }

  /** Sentry calls an issue regressed for a week, so one that came back under an earlier release is not held against this one. */
  async #cameBack(
    { id, status, substatus }: z.output<typeof issueShape>,
    policy: Policy,
    from: number,
  ): Promise<boolean> {
    if (substatus !== 'regressed') return status === 'resolved';
    const history = await ifAvailable(
      this.#api.get(this.#api.orgPath(`issues/${encodeURIComponent(id)}/activities`), [], activityShape),
    );
    const returns = history?.body.activity.filter(({ type }) => type === 'set_regression') ?? [];
    return (
      returns.length === 0 ||
      returns.some(({ dateCreated, data }) => (data?.version ? data.version === policy.release : dateCreated >= from))
    );
  }
}
