// Counts past events with the event search: by the second as far as a few pages reach, and from there on in slices.
import { SECOND_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import type { Range } from '../../core/ranges.js';
import { isThisRelease, releasesBefore } from '../../core/releases.js';
import { Gap } from '../../kit/source.js';
import type { SentryApi } from './api.js';
import { andAlso, isError } from './counter.js';
import { counted, issueOf, lasting, ofIssue, timesOf } from './event-counter.js';
import { type Found, search, searchInBatch, stamp, tagValue, term } from './events.js';
import {
  ignoresAny,
  joined,
  markIgnored,
  mostSlices,
  overhangOf,
  type PastCount,
  type PastCounts,
  type PastEvents,
  type PastQuestion,
  slicesOf,
} from './past-counts.js';
import { sharedRange } from './past-tables.js';

const dataset = 'errors';
const SLICES_FOR_A_PAGE = 4;
const PAGES_OF_A_SLICE = 2;

type Row = Found<typeof counted>['rows'][number] | Found<typeof ofIssue>['rows'][number];

/** Issues multiply the rows, so they are asked for only if some are ignored. */
const fieldsOf = (policy: Policy): typeof counted => (ignoresAny(policy) ? ofIssue : counted);

const queryOf = ({ tracker }: Policy, filter?: string): string =>
  andAlso(term('environment', tracker.environment), filter);

const countsOf = <One extends Row>(policy: Policy, rows: One[], rangeOf: (row: One) => Range): PastCount[] =>
  rows
    .filter(({ environment }) => environment === policy.tracker.environment)
    .map((row) => {
      const one: Row = row;
      const issue = 'issue' in one ? issueOf(one) : null;
      return { ...rangeOf(row), release: row.release, isError: isError(row.level), issue, count: row['count()'] };
    });

async function bySecond(api: SentryApi, policy: Policy, range: Range, filter?: string): Promise<PastCounts> {
  const { rows, more } = await search(api, {
    ...{ dataset, query: queryOf(policy, filter), ...range },
    fields: { timestamp: stamp, ...fieldsOf(policy) },
    mostPages: Math.ceil(mostSlices(api, policy) / SLICES_FOR_A_PAGE),
  });
  return {
    counts: countsOf(policy, rows, ({ timestamp }) => ({ from: timestamp, until: timestamp + SECOND_MS })),
    more,
  };
}

export async function searchSlice(api: SentryApi, policy: Policy, slice: Range): Promise<PastCounts> {
  const read = async (filter?: string): Promise<PastCounts> => {
    const { rows, more } = await search(api, {
      ...{ dataset, query: queryOf(policy, filter), ...slice, mostPages: PAGES_OF_A_SLICE },
      fields: { ...fieldsOf(policy), ...lasting },
      sort: ['-count()', 'release', 'level', ...(ignoresAny(policy) ? ['issue.id'] : [])],
    });
    return { counts: countsOf(policy, rows, timesOf), more };
  };
  return markIgnored(policy, await read(), read);
}

/** The events of all releases in the environment. */
export async function searchRange(api: SentryApi, policy: Policy, range: Range): Promise<PastCounts> {
  const first = await bySecond(api, policy, range);
  // The last second of a page may go on in the next one.
  const reached = first.more ? (first.counts.at(-1)?.from ?? range.from) : range.until;
  const exact = markIgnored(
    policy,
    { counts: first.counts.filter(({ from }) => from < reached), more: false },
    (filter) => bySecond(api, policy, { from: range.from, until: reached }, filter),
    ({ from }) => from,
  );
  const slices = slicesOf({ from: reached, until: range.until }, mostSlices(api, policy));
  return joined(await Promise.all([exact, ...slices.map((slice) => searchSlice(api, policy, slice))]));
}

/** The times of the environment's first and last event around the range, from one query without a filter for a whole fleet. */
async function firstAndLast(api: SentryApi, policy: Policy, range: Range): Promise<number[]> {
  const wide = sharedRange(range);
  const request = { dataset, fields: { environment: tagValue, ...lasting }, ...wide };
  const { rows } = await searchInBatch(api, `past events ${wide.from} ${wide.until}`, request, range.until);
  const row = rows.find(({ environment }) => environment === policy.tracker.environment);
  return row ? [row['min(timestamp)'], row['max(timestamp)']] : [];
}

async function allEvents(api: SentryApi, question: PastQuestion): Promise<PastCounts> {
  const { policy, range } = question;
  const { ignoreIssues, ignoreQueries } = policy.errors;
  const known = await firstAndLast(api, policy, range);
  const [first = Infinity, last = -Infinity] = known;
  if (first >= question.sessionsUntil || last < range.from) return joined([]);
  const overhang = overhangOf(question);
  const key = JSON.stringify([policy.tracker.environment, range, overhang, ignoreIssues, ignoreQueries]);
  return api.setup.shared.once(`${api.key} past events ${key}`, async () => {
    const found = await searchRange(api, policy, range);
    if (found.counts.length === 0 && known.some((at) => at >= range.from && at < range.until))
      throw new Gap('partial', 'one query shows events before the window, and the next one none');
    return joined([found, ...(await Promise.all(overhang.map((slice) => searchSlice(api, policy, slice))))]);
  });
}

export async function searchPast(api: SentryApi, question: PastQuestion): Promise<PastEvents> {
  const { policy, range, ofSessions } = question;
  const { counts, more } = await allEvents(api, question);
  const inside = counts.filter(({ from }) => from < range.until);
  const releases = releasesBefore(
    policy,
    inside.map(({ release }) => release),
    ofSessions,
  );
  return {
    releases,
    counts: counts.filter((one) => one.isError && releases.includes(one.release)),
    more,
    attempts: inside.filter(({ release }) => isThisRelease(policy, release)),
  };
}
