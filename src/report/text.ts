// A document for a terminal or a log: one line for each criterion, before and after, then the verdict and what to do next.
import type { ProofDocument } from '../core/document.js';
import { clip, duration } from '../core/words.js';
import { comparisonText } from './comparison/text.js';
import { repeatsCaption } from './comparison/view.js';
import { plain } from './plain.js';
import { colourOf, columns, type Paint } from './style.js';
import {
  causesOf,
  gistOf,
  headline,
  interruptionOf,
  linksOf,
  MEANING,
  secondsOf,
  tallyOf,
  windowOf,
  worstFirst,
  worstOf,
} from './verdict.js';

const MOST_NOTES = 5;

export function renderText(document: ProofDocument, paint: Paint): string {
  const { criteria, outcome } = document;
  const width = Math.max(...criteria.map(({ id }) => id.length));
  const table = comparisonText(document, paint);
  const lines = criteria.flatMap(({ id, status, summary, required, enforced, notes = [] }) => [
    `  ${paint(colourOf(status), status.padEnd(8))}  ${plain(id.padEnd(width))}  ${plain(summary)}${required || !enforced || status === 'skipped' ? '' : ' (optional)'}`,
    ...notes
      .filter((note) => table.length === 0 || !repeatsCaption(note))
      .slice(0, MOST_NOTES)
      .map((note) => paint('dim', `${' '.repeat(width + 14)}note: ${plain(note)}`)),
  ]);
  if (table.length > 0) lines.push('', ...table.map((line) => `  ${line}`));
  const about = plain(`${document.release} in ${document.env}, after ${duration(secondsOf(document) * 1000)}`);
  lines.push('', `${paint('bold', paint(colourOf(outcome), headline(document)))}  ${about}`);
  lines.push(paint('dim', plain(`Window: ${windowOf(document)}`)));
  if (outcome === 'verified') return `${lines.join('\n')}\n`;

  const interruption = interruptionOf(document);
  if (interruption) lines.push(plain(interruption));
  lines.push(MEANING[outcome]);
  if (document.question) lines.push('', `${paint('bold', 'Question:')} ${plain(document.question)}`);
  for (const gap of causesOf(document)) {
    lines.push('', paint('bold', plain(`Gap in ${gap.id} (${gap.reason})`)), `  seen:      ${plain(gap.summary)}`);
    for (const { title, url } of linksOf(gap)) lines.push(`  link:      ${plain(title)}: ${plain(url)}`);
    lines.push(`  next:      ${plain(gap.next ?? '')}`, `  reproduce: ${plain(gap.reproduce ?? '')}`);
  }
  return `${lines.join('\n')}\n`;
}

/** One row for each service. The worst come last, where a terminal or a log ends. */
export function renderFleet(documents: ProofDocument[], paint: Paint): string {
  const sorted = worstFirst(documents).reverse();
  const rows = sorted.map((one) =>
    [one.outcome, one.service, one.release, duration(secondsOf(one) * 1000), clip(gistOf(one), 100)].map(plain),
  );
  const lines = columns([['OUTCOME', 'SERVICE', 'RELEASE', 'TOOK', 'WHY'], ...rows], (cell, row, column) =>
    row > 0 && column === 0 ? paint(colourOf(cell.trim()), cell) : cell,
  );
  const worst = worstOf(documents);
  return `${lines.join('\n')}\n\n${paint('bold', paint(colourOf(worst), worst.toUpperCase()))}  ${tallyOf(documents)}\n`;
}
