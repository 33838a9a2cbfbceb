// Cuts a message down to what its writer states as fact: no code, quotes, questions, plans or conditions.

import { ELSEWHERE, PRODUCTION } from './places.js';
import { LIST_OF_WISHES, NAMED_BY_TROUBLE, NO_TROUBLE, NOT_A_FACT, ONLY_SOUNDS_UNREAL } from './vocabulary.js';

const LONGEST_SENTENCE = 2000;
const LIST_ITEM = /^\s*(?:[-*•]|\d+[.)])\s/;
const CLAUSE_BREAK =
  /;| and (?=(?:it|the|each|every\w*|no|I|prod\w*(?= \w+(?:s|ed|k) )) |\w+s (?:are|can|have) )|:(?= (?:the (?!prod)|it |all |every))|\s[—–]\s(?=\w+ (?:is|are|has|was))|,? \b(?:but|because|although|though|while|however)\b|, (?:and|so|which)\b|(?<=^(?:although|though|while)\b[^,]*),/i;

function withoutWishLists(lines: string[]): string[] {
  let isWish = false;
  return lines.filter((line) => {
    if (LIST_ITEM.test(line)) return !isWish;
    if (line.trim() !== '') isWish = LIST_OF_WISHES.test(line);
    return true;
  });
}

export function sentencesOf(message: string): string[] {
  const lines = message
    .replace(/[‘’]/g, "'")
    .replace(/^ *(```|~~~)[\s\S]*?(?:^ *\1|$(?![\s\S]))/gm, '')
    .replace(/^ *(?:>|[-*] \[ \]).*$/gm, '')
    .replace(/"[^"\n]{0,300}"|“[^”\n]{0,300}”|`[^`\n]{0,300}`/g, (quoted) =>
      /^`[A-Z]+ \/\S*`$|^\S+$/.test(quoted) ? quoted : 'that',
    )
    .split('\n');
  return withoutWishLists(lines)
    .flatMap((line) => line.replace(/[*`]|\b_|_\b/g, '').split(/(?<=[.!?])\s/))
    .map((sentence) => sentence.trim().slice(0, LONGEST_SENTENCE))
    .filter(Boolean);
}

const placeIn = (words: string): string => (PRODUCTION.test(words) ? 'in prod ' : (ELSEWHERE.exec(words)?.[0] ?? ''));

/** "No errors" and its like read "fine" in the clauses, so that they are not taken for bad news. */
export const clausesOf = (sentence: string): string[] =>
  sentence
    .replace(NAMED_BY_TROUBLE, ' the ')
    .replace(NO_TROUBLE, (words) => ` fine ${placeIn(words)}`)
    .split(CLAUSE_BREAK);

/** The clauses of a sentence that state a fact. */
export function factsOf(sentence: string): string[] {
  if (sentence.endsWith('?')) return [];
  const clauses = clausesOf(sentence.replace(ONLY_SOUNDS_UNREAL, ''));
  const firstUnreal = clauses.findIndex((clause) => NOT_A_FACT.test(clause));
  if (firstUnreal < 0) return clauses;
  // "It works in prod, please close the ticket" has made its claim before the word that is no fact.
  const clause = clauses[firstUnreal] ?? '';
  const stated = clause.slice(0, clause.search(NOT_A_FACT));
  const stands = PRODUCTION.test(stated) && !/\b(if|unless|once|assuming|would)\b/i.test(clause);
  return [...clauses.slice(0, firstUnreal), ...(stands ? [stated] : [])];
}
