// Reads the wanted series from a page in the Prometheus text format or OpenMetrics.
import { excerpt } from '../../kit/net/answers.js';
import { Gap } from '../../kit/source.js';
import { atOnce, SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import { bareSample, labelledSample, type Sample, Samples } from './sample.js';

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
