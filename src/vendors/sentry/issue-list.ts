// The issue list. An issue's `count` spans all releases, and only `filtered` applies the search to its events.
import { z } from 'zod';
import type { Range } from '../../core/ranges.js';
import { iso } from '../../core/words.js';
import type { Params, SentryApi } from './api.js';
import { endOf, stamp } from './events.js';
import { projectOf } from './project.js';

const MOST_PAGES = 3;

const seen = z.object({ count: z.coerce.number().min(0), firstSeen: stamp.nullish(), lastSeen: stamp.nullish() });

const issueShape = z.object({
  id: z.union([z.string(), z.number()]).transform(String),
  shortId: z.string().nullish(),
  title: z.string(),
  level: z.string().nullish(),
  issueCategory: z.string().nullish(),
  permalink: z.string().nullish(),
  status: z.string().nullish(),
  substatus: z.string().nullish(),
  ...seen.shape,
  filtered: seen.nullish(),
  lifetime: z.object({ firstSeen: stamp.nullish() }).nullish(),
});

export type ListedIssue = z.output<typeof issueShape>;

/** The most frequent issues of error and message events that match in `range`, in any state. */
export async function listIssues(
  api: SentryApi,
  query: string,
  { from, until }: Range,
): Promise<{ issues: ListedIssue[]; more: boolean }> {
  const params: Params = [
    ['project', (await projectOf(api)).id],
    // Also when it is empty: without it, Sentry lists only unresolved issues.
    ['query', query],
    ['start', iso(from)],
    ['end', iso(endOf(until))],
    ['sort', 'freq'],
    ['limit', '100'],
  ];
  const { pages, more } = await api.firstPages(api.orgPath('issues'), params, z.array(issueShape), MOST_PAGES);
  return { issues: pages.flat().filter(({ issueCategory }) => (issueCategory ?? 'error') === 'error'), more };
}
