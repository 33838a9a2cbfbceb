// Sends the queries that a run needs only once a release is bad or a fleet is large, so that a refusal shows before then.
import type { Policy } from '../../core/policy.js';
import { type Range, since } from '../../core/ranges.js';
import { Gap } from '../../kit/source.js';
import type { SentryApi } from './api.js';
import { readBaseline } from './baseline.js';
import type { Counters } from './counters.js';
import { readTotals } from './drops.js';
import { listIssues } from './issue-list.js';
import { listOwnIssues, readActivity } from './issues.js';
import { withFilter } from './own-errors.js';
import { listSlice, searchesForOthers, searchForAny } from './past-issues.js';
import { searchRange, searchSlice } from './past-search.js';
import { pastDrops } from './past-tables.js';
import { projectOf } from './project.js';
import { readTable } from './series.js';
import { sessionsOf } from './sessions.js';
import { countRealSpans, readStatuses } from './span-statuses.js';

export interface Refusal {
  /** What the query is for. */
  what: string;
  /** Whether a run cannot judge a bad release without it. */
  essential: boolean;
  gap: Gap['report'];
}

/** Also the queries that only a past with errors leads to. */
async function rehearseBaseline(api: SentryApi, counters: Counters, policy: Policy, range: Range): Promise<void> {
  await readBaseline(api, counters, policy, range);
  await pastDrops(api, range);
  if (counters.hasSearch) {
    await searchRange(api, policy, range);
    await searchSlice(api, policy, range);
  } else {
    for (const releases of [searchForAny([policy.release]), ...searchesForOthers(policy)])
      await listSlice(api, policy, releases, range);
  }
}

/** Returns the queries that got no usable answer. */
export async function rehearse(api: SentryApi, counters: Counters, policy: Policy, from: number): Promise<Refusal[]> {
  const range = since(from);
  const essential: Record<string, () => Promise<unknown>> = {
    "this release's errors": () =>
      counters.use(async (counter) => {
        await counter.bySecond?.(policy, range);
        await counter.byIssue(policy, range);
        await counter.titles?.(policy, from);
        await (counters.hasSearch
          ? counters.events.total(policy, range)
          : counters.issues.tagsAmong([], policy, range));
        for (const filter of policy.errors.ignoreQueries)
          await withFilter(filter, counter.byIssue(policy, range, filter));
      }),
    'the test event': () => counters.use((counter) => counter.findTestEvent(['0'.repeat(32)], policy, Date.now())),
    'the age of issues': () => listOwnIssues(api, policy.release, from),
  };
  const optional: Record<string, () => Promise<unknown>> = {
    'the history of an issue': async () => {
      const [issue] = (await listIssues(api, '', range)).issues;
      return issue && readActivity(api, issue.id);
    },
    'the statuses of spans': async () => {
      await readStatuses(api, policy, Date.now());
      await countRealSpans(api, policy, [500], from);
    },
    'the sessions of one release': async () => {
      const table = await readTable(api, sessionsOf(policy.release), from);
      if ('refusal' in table) throw new Gap('unreadable', table.refusal);
    },
    'the release before': () => rehearseBaseline(api, counters, policy, { from, until: Date.now() }),
    "a fleet's drop statistics": async () => readTotals(api, [await projectOf(api)], from),
  };
  const refusals: Refusal[] = [];
  for (const [what, send] of Object.entries({ ...essential, ...optional })) {
    await send().catch((error) => {
      if (!(error instanceof Gap)) throw error;
      refusals.push({ what, essential: what in essential, gap: error.report });
    });
  }
  return refusals;
}
