// A bare series selector, such as `http_requests_total{job="shop"}`. Functions cannot give raw samples.
import { escapeRegExp } from '../../core/glob.js';
import type { Labels } from '../../kit/traffic/labels.js';

export interface Matcher {
  label: string;
  operator: string;
  /** With its quotes, as it was written. */
  literal: string;
}

export interface Selector {
  name: string;
  matchers: Matcher[];
}

const MATCHER = /\s*([A-Za-z_]\w*)\s*(=~|!~|!=|=)\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)\s*(?:,\s*|$)/gy;

export function parseSelector(text: string): Selector | null {
  const [, name, inside = ''] = /^([A-Za-z_:][\w:]*)\s*(?:\{(.*)\})?$/s.exec(text.trim()) ?? [];
  const found = [...inside.matchAll(MATCHER)];
  if (
    !name ||
    found
      .map(([whole]) => whole)
      .join('')
      .trim() !== inside.trim()
  )
    return null;
  return { name, matchers: found.map(([, label = '', operator = '', literal = '']) => ({ label, operator, literal })) };
}

export const printSelector = ({ name, matchers }: Selector): string =>
  `${name}{${matchers.map(({ label, operator, literal }) => label + operator + literal).join(',')}}`;

/** Matches exactly these values, whatever characters they have. */
export const oneOf = (label: string, values: Iterable<string>): Matcher => ({
  label,
  operator: '=~',
  literal: JSON.stringify([...values].map(escapeRegExp).join('|')),
});

/** Whether the labels are sure to fit: each matcher must be a plain `=` on one of them. */
export const surelyFits = (matchers: Matcher[], labels: Labels): boolean =>
  matchers.length > 0 &&
  matchers.every(({ label, operator, literal }) => operator === '=' && labels[label] === literal.slice(1, -1));
