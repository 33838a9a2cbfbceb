import type { Observation } from '../core/observations.js';
import { clip } from '../core/words.js';
import type { Secrets } from '../kit/secrets.js';
import type { Report } from '../kit/source.js';

const MOST_CHARS: Record<string, number> = { output: 8000, next: 1000, link: 1000, question: 1000 };
const USUAL_MOST_CHARS = 300;

/** A source's report as it is judged and stored: stamped, with secrets hidden, and only then cut to size. */
export function intake(
  source: string,
  { began, retryAt, ...reading }: Report,
  polledAt: number,
  secrets: Secrets,
): Observation {
  const safe = secrets.hideIn(reading, (text, key) => clip(text, MOST_CHARS[key] ?? USUAL_MOST_CHARS).toWellFormed());
  return { source, began: began ?? polledAt, at: Date.now(), ...safe };
}
