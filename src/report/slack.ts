import { beforeAndAfterIn } from '../core/comparison/table.js';
import type { ProofDocument } from '../core/document.js';
import { clip } from '../core/words.js';
import { comparisonViewOf, HEADINGS, type Line, TITLE } from './comparison/view.js';
import { plain } from './plain.js';
import { causesOf, gistOf, headline, windowOf } from './verdict.js';

/** The whole service and the worst routes. Slack folds a longer message away. */
const MOST_LINES = 6;
const LONGEST_ROUTE = 60;

/** In Slack, `<…>` is a link or a mention such as `<!channel>`. */
const escaped = (text: string): string =>
  plain(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** A chat's font aligns no columns, so each figure is named. */
function sentenceOf({ name, cells }: Line): string {
  const figures = cells.map(
    ({ before, after, isWorse }, index) =>
      `${HEADINGS[index]?.toLowerCase()} ${before} → ${after}${isWorse ? ' 🔺' : ''}`,
  );
  return `• ${clip(name, LONGEST_ROUTE)}: ${figures.join(' | ')}`;
}

/** `text` is for Slack and the many services that take its format; `prodproof` is for a receiver of your own. */
export function slackMessage(document: ProofDocument): object {
  const { outcome, service, release, env, run, ran_at, question } = document;
  const next = question ?? causesOf(document)[0]?.next;
  const view = comparisonViewOf(document);
  const lines = [
    headline(document),
    `${service}, ${gistOf(document)}`,
    ...(next ? [`Next: ${next}`] : []),
    ...(view ? [`${TITLE}:`, ...view.lines.slice(0, MOST_LINES).map(sentenceOf), ...view.captions] : []),
    `Window: ${windowOf(document)}`,
  ];
  return {
    text: lines.map(escaped).join('\n'),
    mrkdwn: false,
    unfurl_links: false,
    prodproof: {
      outcome,
      service,
      release,
      env,
      run,
      ran_at,
      ...(view && { comparison: beforeAndAfterIn(document)?.rows }),
    },
  };
}
