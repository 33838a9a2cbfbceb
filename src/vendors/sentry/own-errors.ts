// Keeps this release's error events counted by time and issue, and reads again only what can have changed.
import { addTo, floorTo, SECOND_MS, sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { type Range, since } from '../../core/ranges.js';
import { Gap } from '../../kit/source.js';
import { Refused } from './api.js';
import type { Count, Counter, Counts } from './counter.js';

/** Events become readable a little out of order. */
const DISORDER_MS = 10 * SECOND_MS;

export type OwnCount = Count & { ignoredBy?: string };

export interface Recount {
  from: number;
  counts: OwnCount[];
  /** Why the counts may be too low. */
  incomplete?: string;
}

export interface Request {
  counter: Counter;
  policy: Policy;
  /** Where counting starts, and the later times that no count may lie across. */
  start: number;
  marks: number[];
  /** What the summary of tags shows of this release from `start` on. */
  expected: { errors: number; lastErrorAt: number | null };
}

const totalOf = (counts: Count[]): number => sumOf(counts, ({ count }) => count);

export async function withFilter<Found>(filter: string, read: Promise<Found>): Promise<Found> {
  try {
    return await read;
  } catch (error) {
    if (!(error instanceof Refused) || error.status !== 400) throw error;
    throw new Gap('misconfigured', `the search "${filter}" was refused: ${error.message}`, {
      question: `Sentry refuses "${filter}" in errors.ignoreQueries. What should it be?`,
      next: "Try it in Sentry's search, and correct it.",
    });
  }
}

/** Splits off what the user's searches match. Two searches may match the same events, so only the larger count is sure. */
async function markIgnored(
  counts: Count[],
  filters: string[],
  read: (filter: string) => Promise<Counts>,
  keyOf: (count: Count) => string,
): Promise<OwnCount[]> {
  if (counts.length === 0 || filters.length === 0) return counts;
  const matches = await Promise.all(
    filters.map(async (filter) => {
      const totals = new Map<string, number>();
      for (const one of (await withFilter(filter, read(filter))).counts)
        if (one.issue) addTo(totals, keyOf(one), one.count);
      return totals;
    }),
  );
  return counts.flatMap((one) => {
    const found = matches.map((totals) => Math.min(one.count, totals.get(keyOf(one)) ?? 0));
    const count = Math.max(...found);
    // An issue has a row for each level, and a match is used up by the first.
    for (const totals of matches) addTo(totals, keyOf(one), -count);
    const ignored = { ...one, count: Math.max(0, count), ignoredBy: filters[found.indexOf(count)] };
    return [ignored, { ...one, count: one.count - ignored.count }].filter((part) => part.count > 0);
  });
}

/** By the second where that takes few pages. Otherwise by issue, between each two marks. */
async function countRange({ counter, policy, marks }: Request, range: Range): Promise<Counts & { counts: OwnCount[] }> {
  const filters = policy.errors.ignoreQueries;
  const bySecond = counter.bySecond?.bind(counter, policy, range);
  const exact = await bySecond?.();
  if (bySecond && exact && !exact.more) {
    const counts = await markIgnored(exact.counts, filters, bySecond, ({ issue, from }) => `${issue?.id} ${from}`);
    return { counts, more: false };
  }
  const starts = [...new Set([range.from, ...marks.filter((mark) => mark > range.from)])].sort((a, b) => a - b);
  const parts = await Promise.all(
    starts.map(async (from, index) => {
      const byIssue = counter.byIssue.bind(counter, policy, { from, until: starts[index + 1] ?? Infinity });
      const { counts, more } = await byIssue();
      return { counts: await markIgnored(counts, filters, byIssue, ({ issue }) => `${issue?.id}`), more };
    }),
  );
  return { counts: parts.flatMap(({ counts }) => counts), more: parts.some(({ more }) => more) };
}

export class OwnErrors {
  #counts: OwnCount[] = [];
  /** What the last complete count was made for. */
  #made: { errors: number; openFrom: number } | undefined;

  get counts(): readonly OwnCount[] {
    return this.#counts;
  }

  /** Undefined if nothing has changed. Call `keep` once the result is sure to be reported. */
  async recount(request: Request): Promise<(Recount & { keep(): void }) | undefined> {
    const { start, marks, expected } = request;
    const made = this.#made;
    const crossed = this.#counts.some(({ from, until }) => marks.some((mark) => from < mark && mark < until));
    if (expected.errors === (made?.errors ?? 0) && !crossed) return undefined;

    // Counts before this time are kept, unless the total shows that an event has arrived late.
    const openFrom = Math.max(
      start,
      floorTo(Math.min(Date.now(), expected.lastErrorAt ?? 0) - DISORDER_MS, DISORDER_MS),
    );
    const wider = { ...request, marks: [...marks, openFrom] };
    const attempt = async (from: number): Promise<Recount & { all: OwnCount[]; more: boolean }> => {
      const { counts, more } = await countRange(wider, since(from));
      return { from, counts, more, all: [...this.#counts.filter((one) => one.from < from), ...counts] };
    };
    let found = await attempt(made && !crossed ? made.openFrom : start);
    if (totalOf(found.all) < expected.errors && found.from > start) found = await attempt(start);

    const total = totalOf(found.all);
    const incomplete = found.more
      ? 'it has more issues than can be read'
      : total < expected.errors
        ? `one query shows ${expected.errors}, and the next only ${total}`
        : undefined;
    const keep = (): void => {
      this.#counts = found.all;
      this.#made = incomplete ? undefined : { errors: expected.errors, openFrom: Math.max(openFrom, found.from) };
    };
    return { from: found.from, counts: found.counts, incomplete, keep };
  }
}
