// The title, link and age of each issue that this release's errors belong to.
import { z } from 'zod';
import type { Issue } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { since } from '../../core/ranges.js';
import { Gap } from '../../kit/source.js';
import { ifAvailable, Refused, type SentryApi } from './api.js';
import type { Count, Counter } from './counter.js';
import { stamp, term } from './events.js';
import { type ListedIssue, listIssues } from './issue-list.js';

/** After so many failed look-ups an error is reported without its age, rather than not at all. */
const MOST_TRIES = 3;

const activityShape = z.object({
  activity: z.array(
    z.object({
      type: z.string().nullish(),
      dateCreated: stamp.nullish(),
      data: z.object({ version: z.string().nullish().catch(null) }).nullish(),
    }),
  ),
});

export const readActivity = async (api: SentryApi, id: string): Promise<z.output<typeof activityShape>['activity']> =>
  (await api.get(api.orgPath(`issues/${encodeURIComponent(id)}/activities`), [], activityShape)).body.activity;

/** The issues that have events of this release, and those that it was the first to have. */
export const listOwnIssues = (api: SentryApi, release: string, from: number): Promise<ListedIssue[][]> =>
  Promise.all(
    ['release', 'firstRelease'].map(async (key) => (await listIssues(api, term(key, release), since(from))).issues),
  );

export class IssueBook {
  /** Set when the token may not read issues. */
  question: string | undefined;
  /** Set when issues could not be read. */
  note: string | undefined;
  #api: SentryApi;
  #reported = new Map<string, Issue>();
  #failures = 0;

  constructor(api: SentryApi) {
    this.#api = api;
  }

  /** The issues of `counts` that are news, or whose age has become known. */
  async describe(policy: Policy, counter: Counter, from: number, counts: readonly Count[]): Promise<Issue[]> {
    const open = new Map<string, { shortId: string; firstAt: number }>();
    for (const { issue, from: at } of counts) {
      if (!issue || (this.#reported.get(issue.id)?.age ?? 'unknown') !== 'unknown') continue;
      open.set(issue.id, { shortId: issue.shortId, firstAt: Math.min(at, open.get(issue.id)?.firstAt ?? at) });
    }
    if (open.size === 0) return [];
    const found = await this.#lookUp(policy, from, open);
    const isNews = (id: string): boolean => found.has(id) || !this.#reported.has(id);
    const untitled = [...open.keys()].some((id) => isNews(id) && !found.has(id));
    const titles = untitled ? await counter.titles?.(policy, from) : undefined;
    const { url, org } = this.#api.config;
    return [...open]
      .filter(([id]) => isNews(id))
      .map(([id, { shortId }]) => {
        const bare = { title: titles?.get(id) ?? '', link: `${url}/organizations/${org}/issues/${id}/` };
        const issue: Issue = { id: shortId, alias: id, ...bare, age: 'unknown', ...found.get(id) };
        this.#reported.set(id, issue);
        return issue;
      });
  }

  async #lookUp(
    policy: Policy,
    from: number,
    open: Map<string, { firstAt: number }>,
  ): Promise<Map<string, Pick<Issue, 'title' | 'link' | 'age'>>> {
    const found = new Map<string, Pick<Issue, 'title' | 'link' | 'age'>>();
    if (this.question) return found;
    try {
      const [listed = [], born = []] = await listOwnIssues(this.#api, policy.release, from);
      const bornIds = new Set(born.map(({ id }) => id));
      for (const issue of listed) {
        const firstAt = open.get(issue.id)?.firstAt;
        if (firstAt === undefined) continue;
        // Older takes positive evidence, since a search that Sentry does not understand also finds nothing.
        const older = (issue.lifetime?.firstSeen ?? issue.firstSeen ?? Infinity) < firstAt && !bornIds.has(issue.id);
        const age = !older ? 'new' : (await this.#cameBack(issue, policy, from)) ? 'regressed' : 'known';
        found.set(issue.id, { title: issue.title, ...(issue.permalink && { link: issue.permalink }), age });
      }
    } catch (error) {
      if (!(error instanceof Gap) || (!(error instanceof Refused) && ++this.#failures < MOST_TRIES)) throw error;
      this.question = error.report.question;
      this.note = `It is not known which errors are new, since Sentry's issues could not be read: ${error.message}`;
    }
    return found;
  }

  /** Sentry calls an issue regressed for a week, so one that came back under an earlier release is not held against this one. */
  async #cameBack({ id, status, substatus }: ListedIssue, policy: Policy, from: number): Promise<boolean> {
    if (substatus !== 'regressed') return status === 'resolved';
    const returns = (await ifAvailable(readActivity(this.#api, id)))?.filter(({ type }) => type === 'set_regression');
    if (!returns?.length) return true;
    return returns.some(({ dateCreated, data }) =>
      data?.version ? data.version === policy.release : (dateCreated ?? Infinity) >= from,
    );
  }
}
