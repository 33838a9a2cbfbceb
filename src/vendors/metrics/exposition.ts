// Reads the wanted series from a page in the Prometheus text format or OpenMetrics.
import { excerpt } from '../../kit/net/answers.js';
import { Gap } from '../../kit/source.js';
import type { Labels } from '../../kit/traffic/labels.js';

const MOST_NAMES = 5000;

export interface Sample {
  /** The labels as the page spells them: the series' identity. */
  key: string;
  labels: Labels;
  value: number;
}

export interface Page {
  samples: Map<string, Sample[]>;
  /** The names of the page's metrics, with or without samples. */
  names: Set<string>;
}

const HEAD = /[ \t]*(?:# TYPE (\S+)|#|([A-Za-z_:][\w:]*)(?=[ \t{])|\{"[^"]*"[,}]|\r?(?=\n|$))/y;
const LABEL = /[ \t]*([A-Za-z_][\w.]*|"[^"]*")[ \t]*=[ \t]*"/y;
const LABEL_END = /[ \t]*,?[ \t]*/y;
const VALUE = /^[ \t]*([+-]?(?:[\d.]+(?:e[+-]?\d+)?|nan|inf(?:inity)?))(?:[ \t]|\r?$)/i;

function at(pattern: RegExp, text: string, position: number): RegExpExecArray | null {
  pattern.lastIndex = position;
  return pattern.exec(text);
}

/** `rest` is a line after the metric's name. */
function parseSample(rest: string): Sample | null {
  const labels: Labels = Object.create(null);
  let position = 0;
  if (rest.startsWith('{')) {
    position = 1;
    for (let label = at(LABEL, rest, position); label; label = at(LABEL, rest, position)) {
      const start = LABEL.lastIndex;
      for (position = start; position < rest.length && rest[position] !== '"'; )
        position += rest[position] === '\\' ? 2 : 1;
      if (position >= rest.length) return null;
      labels[label[1] ?? ''] = rest
        .slice(start, position)
        .replace(/\\(.)/gs, (_, char) => (char === 'n' ? '\n' : char));
      position += 1 + (at(LABEL_END, rest, position + 1)?.[0].length ?? 0);
    }
    if (rest[position] !== '}') return null;
    position += 1;
  }
  const value = VALUE.exec(rest.slice(position))?.[1];
  if (value === undefined) return null;
  // Built from the sorted labels, so that it neither depends on their order nor keeps the whole page in memory.
  const key = JSON.stringify(Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)));
  return { key, labels, value: Number(value.replace(/inf(inity)?/i, 'Infinity')) };
}

export function parsePage(text: string, wanted: readonly string[]): Page {
  const page: Page = { samples: new Map(wanted.map((name) => [name, []])), names: new Set() };
  for (let start = 0, number = 1; start < text.length; number += 1) {
    const newline = text.indexOf('\n', start);
    const end = newline < 0 ? text.length : newline;
    const head = at(HEAD, text, start);
    const name = head?.[2];
    const series = name === undefined ? undefined : page.samples.get(name);
    const sample = series && parseSample(text.slice(HEAD.lastIndex, end).trimStart());
    // Of the other metrics only the first is checked, which tells a metrics page from prose.
    const prose =
      name !== undefined &&
      page.names.size === 0 &&
      !parseSample(text.slice(start + (head?.[0].length ?? 0), end).trimStart());
    if (!head || sample === null || prose) {
      throw new Gap(
        'unreadable',
        `line ${number} is not in the Prometheus text format: ${excerpt(text.slice(start, end))}`,
        {
          next: "Check that the URL is the app's metrics page, and that no proxy or login page is in the way.",
        },
      );
    }
    if (sample) series?.push(sample);
    const seen = name ?? head[1];
    if (seen && (series || page.names.size < MOST_NAMES)) page.names.add(seen);
    start = end + 1;
  }
  return page;
}
