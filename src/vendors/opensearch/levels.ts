// Whether a record's level makes it an error.
import type { OpenSearchConfig } from './config.js';

export type Meaning = 'error' | 'ok' | 'unknown';

/** How `levels` and reports name the level of a record that has none. */
export const NO_LEVEL = 'none';

/** OpenTelemetry's severity numbers. 0 is "unspecified". */
const SEVERITY = { first: 1, firstError: 17, last: 24 };

/** The numbers are those that pino, Bunyan and Python agree on. 40 is a warning to the first two and an error to Python. */
const ERROR = /^((error|fatal)[2-4]?|err|eror|ftl|crit(ical)?|alert|emerg(ency)?|severe|d?panic|exception|50|60)$/;
const OK =
  /^((trace|debug|info|warn)[2-4]?|information(al)?|notice|warning|verbose|http|silly|log|success|config|fine(r|st)?|trc|vrb|dbg|inf|wrn|10|20|30)$/;

function meaningOfNumber(severity: number): Meaning {
  if (!(severity >= SEVERITY.first && severity <= SEVERITY.last)) return 'unknown';
  return severity >= SEVERITY.firstError ? 'error' : 'ok';
}

export const nameOf = (level: string | null, severity: string | null): string =>
  level?.trim() || (Number(severity) ? String(severity) : NO_LEVEL);

/** `levels` has the last word. Otherwise, where the text and the number disagree, it is an error. */
export function meaningOf({ levels = {} }: OpenSearchConfig, level: string | null, severity: string | null): Meaning {
  const name = nameOf(level, severity).toLowerCase();
  const given = Object.entries(levels).find(([key]) => key.toLowerCase() === name)?.[1];
  const byNumber = meaningOfNumber(Number(severity));
  if (given || level === null) return given ?? byNumber;
  if (ERROR.test(name) || byNumber === 'error') return 'error';
  return OK.test(name) ? 'ok' : byNumber;
}
