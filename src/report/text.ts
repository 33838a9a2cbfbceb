// A document for a terminal or a log: one line for each criterion, then the verdict and what to do next.
import type { ProofDocument } from '../core/document.js';
import { duration } from '../core/words.js';
import { plain } from './plain.js';
import { colourOf, type Paint } from './style.js';
import { causesOf, headline, linksOf, MEANING, secondsOf } from './verdict.js';

const MOST_NOTES = 5;

export function renderText(document: ProofDocument, paint: Paint): string {
  const { criteria, outcome } = document;
  const width = Math.max(...criteria.map(({ id }) => id.length));
  const lines = criteria.flatMap(({ id, status, summary, required, enforced, notes = [] }) => [
    `  ${paint(colourOf(status), status.padEnd(8))}  ${plain(id.padEnd(width))}  ${plain(summary)}${required || !enforced || status === 'skipped' ? '' : ' (optional)'}`,
    ...notes.slice(0, MOST_NOTES).map((note) => paint('dim', `${' '.repeat(width + 14)}note: ${plain(note)}`)),
  ]);
  const about = plain(`${document.release} in ${document.env}, after ${duration(secondsOf(document) * 1000)}`);
  lines.push('', `${paint('bold', paint(colourOf(outcome), headline(document)))}  ${about}`);
  if (outcome === 'verified') return `${lines.join('\n')}\n`;

  lines.push(MEANING[outcome]);
  if (document.question) lines.push('', `${paint('bold', 'Question:')} ${plain(document.question)}`);
  for (const gap of causesOf(document)) {
    lines.push('', paint('bold', plain(`Gap in ${gap.id} (${gap.reason})`)), `  seen:      ${plain(gap.summary)}`);
    for (const { title, url } of linksOf(gap)) lines.push(`  link:      ${plain(title)}: ${plain(url)}`);
    lines.push(`  next:      ${plain(gap.next ?? '')}`, `  reproduce: ${plain(gap.reproduce ?? '')}`);
  }
  return `${lines.join('\n')}\n`;
}
