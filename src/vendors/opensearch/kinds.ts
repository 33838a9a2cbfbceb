// Sorts errors into kinds by their type and message, less what differs from one request to the next.
import { createHash } from 'node:crypto';
import { getOrCreate } from '../../core/numbers.js';
import { excerpt } from '../../kit/net/answers.js';

const MOST_COMPARED_CHARS = 300;
/** A place in a message that has had so many different words holds data, such as a user's name. */
const WORDS_OF_A_VARIABLE = 3;

/** In quotes after one of these words is a name from the code, which tells one bug from another. */
const NAME_FROM_CODE = /\b(reading|setting|property|attribute|method|function|variable|column|module|name) $/i;
const QUOTED = /(?<![\p{L}\d])(["'`]).*?\1/gu;
/** A word with a digit in it, an address, or an id that happens to have only the letters of hex. */
const DATA = /\S+@\S+|\w+:\/\/\S+|[\w.-]*\d[\w.-]*|\b[a-f]{8,}\b/gi;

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
