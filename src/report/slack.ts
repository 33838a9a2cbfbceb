import type { ProofDocument } from '../core/document.js';
import { plain } from './plain.js';
import { causesOf, gistOf, headline, interruptionOf, MEANING, windowOf } from './verdict.js';

/** In Slack, `<…>` is a link or a mention such as `<!channel>`. */
const escaped = (text: string): string =>
  plain(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** `text` is for Slack and the many services that take its format; `prodproof` is for a receiver of your own. */
export function slackMessage(document: ProofDocument): object {
  const { outcome, service, release, env, run, ran_at, question } = document;
  const next = question ?? causesOf(document)[0]?.next;
  const lines = [
    `${headline(document)}: ${release} in ${env} (${service})`,
    interruptionOf(document) ?? MEANING[outcome],
    gistOf(document),
    ...(next ? [`Next: ${next}`] : []),
    `Window: ${windowOf(document)}`,
  ];
  return {
    text: lines.map(escaped).join('\n'),
    mrkdwn: false,
    unfurl_links: false,
    prodproof: { outcome, service, release, env, run, ran_at },
  };
}
