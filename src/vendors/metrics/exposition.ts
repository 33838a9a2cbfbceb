// Reads the wanted series from a page in the Prometheus text format or OpenMetrics.
import { excerpt } from '../../kit/net/answers.js';
import { Gap } from '../../kit/source.js';
import type { Labels } from '../../kit/traffic/labels.js';
import { atOnce, SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import { mixed } from '../../kit/traffic/values.js';

const [TAB, SPACE, QUOTE, COMMA, ZERO, NINE, EQUALS, BACKSLASH, CLOSE] = [...'\t ",09=\\}'].map((char) =>
  char.charCodeAt(0),
) as [number, number, number, number, number, number, number, number, number];
const LABEL = /([^\s,="]+|"(?:\\.|[^"\\])*")\s*=\s*"((?:\\.|[^"\\])*)"/gs;
const VALUE = /^[ \t]*([+-]?(?:[\d.]+(?:e[+-]?\d+)?|nan|inf(?:inity)?))(?:[ \t]|\r?$)/i;

const unescaped = (text: string): string =>
  text.includes('\\') ? text.replace(/\\(.)/gs, (_, char) => (char === 'n' ? '\n' : char)) : text;

/** One line of a page. Most series do not move between two scrapes, so labels are only built when asked for. */
export class Sample {
  /** The series' identity: a hash of 53 bits, the same in whatever order the labels come, and without the empty ones. */
  readonly key: number;
  readonly value: number;
  /** The page, and where in it the labels are. */
  readonly text: string;
  readonly start: number;
  readonly end: number;

  constructor(key: number, value: number, text: string, start: number, end: number) {
    this.key = key;
    this.value = value;
    this.text = text;
    this.start = start;
    this.end = end;
  }

  get labels(): Labels {
    const labels: Labels = {};
    // A copy, since a slice that is kept would keep the whole page in memory.
    const spelling = ` ${this.text.slice(this.start, this.end)}`;
    LABEL.lastIndex = 0;
    for (let found = LABEL.exec(spelling); found; found = LABEL.exec(spelling)) {
      const name = found[1] ?? '';
      labels[name.startsWith('"') ? unescaped(name.slice(1, -1)) : name] = unescaped(found[2] ?? '');
    }
    return labels;
  }
}

const FIELDS = 4;

/** The samples of one metric on one page, packed so that they cost the garbage collector nothing. */
export class Samples {
  length = 0;
  #text = '';
  #fields = new Float64Array(FIELDS);

  push({ key, value, text, start, end }: Sample): void {
    const at = this.length * FIELDS;
    if (at === this.#fields.length) {
      const larger = new Float64Array(2 * at);
      larger.set(this.#fields);
      this.#fields = larger;
    }
    this.#fields[at] = key;
    this.#fields[at + 1] = value;
    this.#fields[at + 2] = start;
    this.#fields[at + 3] = end;
    this.#text = text;
    this.length += 1;
  }

  at(index: number): Sample {
    const [fields, at] = [this.#fields, index * FIELDS];
    return new Sample(fields[at] ?? 0, fields[at + 1] ?? 0, this.#text, fields[at + 2] ?? 0, fields[at + 3] ?? 0);
  }

  /** The first ones, or all. */
  list(most = Infinity): Sample[] {
    return Array.from({ length: Math.min(most, this.length) }, (_, index) => this.at(index));
  }
}

function numberAt(text: string, start: number, end: number): number | undefined {
  let [value, position] = [0, start + 1];
  for (let code = text.charCodeAt(position); code >= ZERO && code <= NINE; code = text.charCodeAt(++position))
    value = value * 10 + (code - ZERO);
  if (position === end && position > start + 1 && text.charCodeAt(start) === SPACE) return value;
  const spelled = VALUE.exec(text.slice(start, end))?.[1];
  return spelled === undefined ? undefined : Number(spelled.replace(/inf(inity)?/i, 'Infinity'));
}

function bareSample(text: string, start: number, end: number): Sample | null {
  const value = numberAt(text, start, end);
  return value === undefined ? null : new Sample(0, value, text, start, start);
}

/** Reads from the first label at `start` to the line's `end`. Null if that is malformed. */
function labelledSample(text: string, start: number, end: number): Sample | null {
  let [high, low] = [0, 0];
  let [first, second] = [1, 1];
  let [isQuoted, isValue, isOpen] = [false, false, false];
  let openedAt = 0;
  for (let position = start; position < end; position += 1) {
    let code = text.charCodeAt(position);
    if (code === QUOTE) {
      isQuoted = !isQuoted;
      if (isQuoted) openedAt = position;
      if (isQuoted || !isValue) continue;
      // At its first error, OpenTelemetry's Python SDK adds an empty `error_type` to all the series that it had.
      if (position > openedAt + 1) {
        high = (high + mixed(first)) | 0;
        low = (low + mixed(second)) | 0;
      }
      first = second = 1;
      isValue = isOpen = false;
      continue;
    }
    if (isQuoted) {
      if (code === BACKSLASH) code = text.charCodeAt(++position) << 8;
    } else if (code === SPACE || code === TAB || (code === COMMA && !isOpen)) continue;
    else if (isValue || code === COMMA) return null;
    else if (code === CLOSE) {
      const value = isOpen ? undefined : numberAt(text, position + 1, end);
      if (value === undefined) return null;
      return new Sample((high >>> 11) * 2 ** 32 + (low >>> 0), value, text, start, position);
    } else isValue = code === EQUALS;
    isOpen = true;
    first = Math.imul(first ^ code, 0x01000193);
    second = Math.imul(second ^ code, 0x5bd1e995) ^ (second >>> 15);
  }
  return null;
}

const MOST_NAMES = 5000;

export interface Page {
  samples: Map<string, Samples>;
  /** The names of the page's metrics, with or without samples. */
  names: Set<string>;
}

/** A type, a comment, a name up to its labels or value, a quoted name, or an empty line. */
const HEAD = /[ \t]*(?:# TYPE "?([^\s"]+)|#|([A-Za-z_:][\w:]*)(?:[ \t]*\{|(?=[ \t]))|\{[ \t]*"([^"\n]*)"|\r?(?=\n|$))/y;

/** How the lines of one metric start. */
interface Head {
  spelling: string;
  name: string | undefined;
  read(text: string, start: number, end: number): Sample | null;
  into: Samples | undefined;
}

const malformed = (number: number, line: string): Gap =>
  new Gap('unreadable', `line ${number} is not in the Prometheus text format: ${excerpt(line)}`, {
    next: "Check that the URL is the app's metrics page, and that no proxy or login page is in the way.",
  });

function headAt(text: string, start: number, page: Page): Head | null {
  HEAD.lastIndex = start;
  const found = HEAD.exec(text);
  if (!found) return null;
  const [spelling, typed, plain, quoted] = found;
  const name = plain ?? quoted;
  const into = name === undefined ? undefined : page.samples.get(name);
  const seen = name ?? typed;
  if (seen && (into || page.names.size < MOST_NAMES)) page.names.add(seen);
  return { spelling, name, into, read: spelling.includes('{') ? labelledSample : bareSample };
}

export function* parseSteps(text: string, wanted: readonly string[]): Steps<Page> {
  const page: Page = { samples: new Map(wanted.map((name) => [name, new Samples()])), names: new Set() };
  let head: Head | null = null;
  for (let start = 0, number = 1; start < text.length; number += 1) {
    const newline = text.indexOf('\n', start);
    const end = newline < 0 ? text.length : newline;
    // Of the other metrics only the first is checked, which tells a metrics page from prose.
    const isFirst = page.names.size === 0;
    const isSame: boolean = head?.read === labelledSample && text.startsWith(head.spelling, start);
    if (!isSame) head = headAt(text, start, page);
    if (!head) throw malformed(number, text.slice(start, end));
    if (head.into || (isFirst && head.name)) {
      const sample = head.read(text, start + head.spelling.length, end);
      if (!sample) throw malformed(number, text.slice(start, end));
      head.into?.push(sample);
    }
    start = end + 1;
    if (number % SERIES_PER_STEP === 0) yield;
  }
  return page;
}

export const parsePage = (text: string, wanted: readonly string[]): Page => atOnce(parseSteps(text, wanted));

/** The value of a counter's sample. One that is no count is a gap. */
export function countOf(name: string, sample: Sample): number {
  const { value } = sample;
  if (Number.isFinite(value) && value >= 0) return value;
  throw new Gap('unreadable', `a series of ${name} is ${value}, which is no count: ${JSON.stringify(sample.labels)}`, {
    next: "Fix the app's counter, or choose another.",
  });
}
