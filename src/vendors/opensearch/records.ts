// Error records, read one by one and sorted into kinds: a message is text, which the server cannot count by.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { getOrCreate } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { excerpt } from '../../kit/net/answers.js';
import { Gap } from '../../kit/source.js';
import { allOf, BadSearch, during, type Query, type SearchApi, userSearch } from './api.js';
import { namesOf, textIn } from './fields.js';
import { type Group, queriesFor } from './groups.js';

const MOST_COMPARED_CHARS = 300;
/** A place in a message that has had so many different words holds data, such as a user's name. */
const WORDS_OF_A_VARIABLE = 3;

/** In quotes after one of these words is a name from the code, which tells one bug from another. */
const NAME_FROM_CODE = /\b(reading|setting|property|attribute|method|function|variable|column|module|name) $/i;
const QUOTED = /(?<![\p{L}\d])(["'`]).*?\1/gu;
/** A word with a digit in it, an address, or an id that happens to have only the letters of hex. */
const DATA = /\S+@\S+|\w+:\/\/\S+|[\w.-]*\d[\w.-]*|\b[a-f]{8,}\b/gi;

/** Errors with the same type and message, less what differs from one request to the next. */
export interface Kind {
  /** The same in every run, for `errors.ignoreIssues`. */
  id: string;
  title: string;
  type: string;
  /** The message, with `*` in place of data. */
  words: string[];
}

/** Null for a record with no message: by its type alone, a new bug would pass for a known one. */
export function kindOf(type: string, message: string): Kind | null {
  const line = excerpt(message.trim().split('\n', 1)[0] ?? '');
  if (!line) return null;
  const pattern = line
    .replace(QUOTED, (quoted, _, at: number) =>
      NAME_FROM_CODE.test(line.slice(Math.max(0, at - 20), at)) ? quoted : '*',
    )
    .replace(/\S{200,}/g, '*')
    .replace(DATA, '*')
    .slice(0, MOST_COMPARED_CHARS);
  const digest = createHash('sha256').update(`${type}\n${pattern}`).digest('hex');
  return {
    id: `LOG-${digest.slice(0, 10).toUpperCase()}`,
    title: [type, line].filter(Boolean).join(': '),
    type,
    words: pattern.split(' '),
  };
}

/** Words that every record of this kind has, however an index splits text into words. */
export const plainWordsOf = ({ words }: Kind): string[] =>
  words
    .slice(0, words.join(' ').length < MOST_COMPARED_CHARS ? undefined : -1)
    .filter((word) => /^[a-z]+$/i.test(word));

/** The kind, once with each of its words left open. One word alone would leave nothing to compare. */
const templatesOf = ({ type, words }: Kind): string[] =>
  words.length > 2 ? words.map((_, position) => JSON.stringify([type, words.with(position, '')])) : [];

export class KindSet {
  #ids = new Set<string>();
  #byTemplate = new Map<string, Set<string>>();

  add(kind: Kind): void {
    if (this.#ids.has(kind.id)) return;
    this.#ids.add(kind.id);
    for (const template of templatesOf(kind)) getOrCreate(this.#byTemplate, template, () => new Set()).add(kind.id);
  }

  has(kind: Kind): boolean {
    const isVariable = (template: string): boolean =>
      (this.#byTemplate.get(template)?.size ?? 0) >= WORDS_OF_A_VARIABLE;
    return this.#ids.has(kind.id) || templatesOf(kind).some(isVariable);
  }
}

const PAGE_SIZE = 500;

const total = z.object({ value: z.number(), relation: z.literal('eq') });
const hit = z.object({
  _index: z.string(),
  _id: z.string(),
  _source: z.unknown().optional(),
  sort: z.tuple([z.number()]),
  matched_queries: z.array(z.string()).optional(),
});
const pageShape = z.object({ hits: z.object({ total, hits: z.array(hit) }) });

interface ErrorRecord {
  at: number;
  kind: Kind | null;
  /** The first of `errors.ignoreQueries` that matches it. */
  ignoredBy?: string;
}

/** By index and id. */
export type Records = Map<string, ErrorRecord>;

export interface RecordSearch {
  groups: Group[];
  range: Range;
  /** No more pages are read once so many records have been. */
  most: number;
  narrowedTo?: Query;
  ignoreQueries?: string[];
}

export async function countRecords(api: SearchApi, query: Query, signal: AbortSignal): Promise<number> {
  const shape = z.object({ hits: z.object({ total }) });
  return (await api.search({ size: 0, track_total_hits: true, query }, shape, signal)).hits.total.value;
}

/** Throws for one of `errors.ignoreQueries` that the server cannot parse. */
export async function checkSearch(api: SearchApi, search: string, among: Query, signal: AbortSignal): Promise<void> {
  await countRecords(api, allOf(among, userSearch(search)), signal).catch((error) => {
    if (!(error instanceof BadSearch)) throw error;
    throw new Gap('misconfigured', `"${search}" in errors.ignoreQueries: ${error.message}`, {
      question: `The server refuses "${search}" in errors.ignoreQueries. What should it be?`,
      next: "Correct it. It is in Lucene's query string syntax.",
    });
  });
}

async function readPage(
  api: SearchApi,
  { filter, time, ignoreQueries }: { filter: Query; time: string; ignoreQueries: string[] },
  signal: AbortSignal,
): Promise<{ total: number; records: [string, ErrorRecord][] }> {
  const [types, messages] = [namesOf(api.config, 'errorType'), namesOf(api.config, 'message')];
  const should = ignoreQueries.map((search, position) => ({
    bool: { filter: userSearch(search), _name: `q${position}` },
  }));
  const body = {
    size: PAGE_SIZE,
    track_total_hits: true,
    query: { bool: { filter, should } },
    // In milliseconds, also where the field has nanoseconds.
    sort: [{ [time]: { order: 'desc', numeric_type: 'date', unmapped_type: 'date' } }],
    _source: [...types, ...messages],
  };
  const { hits } = await api.search(body, pageShape, signal);
  return {
    total: hits.total.value,
    records: hits.hits.map(({ _index, _id, _source, sort: [at], matched_queries: matched }) => [
      `${_index} ${_id}`,
      {
        at,
        kind: kindOf(textIn(_source, types), textIn(_source, messages)),
        ignoredBy: ignoreQueries.find((_, position) => matched?.includes(`q${position}`)),
      },
    ]),
  };
}

/**
 * Adds records to `into`, newest first, until it has as many as the server. So a later call reads little more than what is new.
 * Returns how many the server has, and how many of them are left unread.
 */
export async function readRecords(
  api: SearchApi,
  { groups, range, most, narrowedTo, ignoreQueries = [] }: RecordSearch,
  into: Records,
  signal: AbortSignal,
): Promise<{ total: number; unread: number }> {
  let [total, read] = [0, 0];
  const held = (): number => [...into.values()].filter(({ at }) => at >= range.from && at < range.until).length;
  const open = [...queriesFor(groups)].map(([{ time }, query]) => ({ time, query, until: range.until, isFirst: true }));
  for (const { time, query, until, isFirst } of open) {
    if (!isFirst && (read >= most || held() >= total)) break;
    const filter = allOf(query, during(time, { from: range.from, until }), ...(narrowedTo ? [narrowedTo] : []));
    const page = await readPage(api, { filter, time, ignoreQueries }, signal);
    for (const [key, record] of page.records) into.set(key, record);
    if (isFirst) total += page.total;
    read += page.records.length;
    // The next page starts within the last millisecond of this one, unless that one fills a page by itself.
    const oldest = page.records.at(-1)?.[1].at ?? range.from;
    if (page.records.length < page.total)
      open.push({ time, query, until: Math.min(oldest + 1, until - 1), isFirst: false });
  }
  return { total, unread: Math.max(0, total - held()) };
}
