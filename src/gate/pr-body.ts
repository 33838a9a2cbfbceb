// Finds the record in a pull request's text. Only what a reviewer sees as a code block counts.
import { Lexer, type Token } from 'marked';
import { isTree, jsonOf } from '../json.js';
import { bundleShape } from '../store/attestation.js';
import { UsageError } from '../usage-error.js';
import type { Candidate } from './record.js';

const MOST_NESTING = 20;

function codeBlocks(tokens: Token[]): string[] {
  return tokens.flatMap((token) => {
    if (token.type === 'code') return token.codeBlockStyle === 'indented' ? [] : [token.text];
    if (token.type === 'list') return codeBlocks(token.items);
    if (token.type === 'blockquote' || token.type === 'list_item') return codeBlocks(token.tokens ?? []);
    return [];
  });
}

/** `text` is the body, or a GitHub event that holds it. */
function bodyOf(text: string): string {
  const event = jsonOf(text);
  const holder = isTree(event) ? (event.pull_request ?? event.issue) : undefined;
  return isTree(holder) ? String(holder.body ?? '') : text;
}

export function recordInBody(text: string, origin: string, release: string | undefined): Candidate {
  const body = bodyOf(text).replace(/\r\n?/g, '\n');
  if (new RegExp(`^(?:[ >]*(?:[-*+>]|\\d+[.)]) ){${MOST_NESTING}}|^>{${MOST_NESTING}}`, 'm').test(body))
    throw new UsageError(`${origin} is nested over ${MOST_NESTING} levels deep`);
  const blocks = codeBlocks(new Lexer({ gfm: false }).blockTokens(body)).map((block) => ({
    block,
    data: jsonOf(block),
  }));
  const looksLikeOne = blocks.filter(
    ({ block }) => block.trimStart().startsWith('{') && /"(ran_at|claim)"\s*:|"prodproof\/\d+"/.test(block),
  );
  // The damaged one could be the newer, failed run.
  if (looksLikeOne.some(({ data }) => data === undefined))
    throw new UsageError(`a record in ${origin} is truncated, or not valid JSON`);
  const records = looksLikeOne.map(({ data }) => data).filter(isTree);
  if (records.length === 0)
    throw new UsageError(
      `${origin} has no fenced JSON block with a record. \`prodproof show --format markdown\` prints one`,
    );
  const named = records.filter((record) => record.release === release);
  const timeOf = (record: (typeof records)[number]): number => Date.parse(String(record.ran_at)) || 0;
  const newest = (release !== undefined && named.length > 0 ? named : records)
    .sort((a, b) => timeOf(a) - timeOf(b))
    .at(-1);
  return {
    origin,
    data: newest,
    bundles: blocks.map(({ data }) => data).filter((data) => bundleShape.safeParse(data).success),
  };
}
