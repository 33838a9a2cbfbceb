// One line of a metrics page. Most series do not move between two scrapes, so labels are only built when asked for.
import type { Labels } from '../../kit/traffic/labels.js';

const [TAB, SPACE, QUOTE, COMMA, ZERO, NINE, EQUALS, BACKSLASH, CLOSE] = [...'\t ",09=\\}'].map((char) =>
  char.charCodeAt(0),
) as [number, number, number, number, number, number, number, number, number];
const LABEL = /([^\s,="]+|"(?:\\.|[^"\\])*")\s*=\s*"((?:\\.|[^"\\])*)"/gs;
const VALUE = /^[ \t]*([+-]?(?:[\d.]+(?:e[+-]?\d+)?|nan|inf(?:inity)?))(?:[ \t]|\r?$)/i;

const unescaped = (text: string): string =>
  text.includes('\\') ? text.replace(/\\(.)/gs, (_, char) => (char === 'n' ? '\n' : char)) : text;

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

/** Spreads every bit of a hash over all others, so that sums of hashes do not collide. */
function mixed(hash: number): number {
  const spread = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  const again = Math.imul(spread ^ (spread >>> 13), 0xc2b2ae35);
  return again ^ (again >>> 16);
}

export function bareSample(text: string, start: number, end: number): Sample | null {
  const value = numberAt(text, start, end);
  return value === undefined ? null : new Sample(0, value, text, start, start);
}

/** Reads from the first label at `start` to the line's `end`. Null if that is malformed. */
export function labelledSample(text: string, start: number, end: number): Sample | null {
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
