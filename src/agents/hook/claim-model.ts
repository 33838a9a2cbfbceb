// A logistic regression that tells claims about production from other passages. `scripts/train-claims.mjs` fits it.

import { createRequire } from 'node:module';
import { REAL_USERS } from './hints.js';
import { ELSEWHERE, HAS_DEPLOYED, PRODUCTION } from './places.js';
import { factsOf } from './sentences.js';
import {
  ABOUT_THE_CODE,
  BAD_NEWS,
  EXPLAINS,
  GOOD_NEWS,
  NAMES_TROUBLE,
  SEEN_TO_RUN,
  WORK_ON_FILES,
} from './vocabulary.js';

// What the claim model sees of a passage: its words and pairs of words, and what kind of statement each clause is.
// Run `npm run train` after any change here, or to the patterns that this uses.

const STEM_LETTERS = 5;

const KINDS = Object.entries({
  prod: PRODUCTION,
  users: REAL_USERS,
  elsewhere: ELSEWHERE,
  deployed: HAS_DEPLOYED,
  good: GOOD_NEWS,
  seen: SEEN_TO_RUN,
  trouble: NAMES_TROUBLE,
  bad: BAD_NEWS,
  explains: EXPLAINS,
  files: WORK_ON_FILES,
  code: ABOUT_THE_CODE,
});

const wordsOf = (text: string): string[] =>
  text
    .toLowerCase()
    .replaceAll('production', 'prod')
    .replace(/\d+/g, '0')
    .match(/[a-z]+(?:'[a-z]+)?|[0?✅]/g) ?? [];

const stemOf = (word: string): string => word.slice(0, STEM_LETTERS);

function wordFeatures(sentence: string): string[] {
  const words = wordsOf(sentence);
  return words.flatMap((word, index) => {
    const [stem, next] = [stemOf(word), words[index + 1]];
    const ending = next?.match(/(?:ing|ed)$/);
    return [stem, ...(next ? [`${stem} ${stemOf(next)}`] : []), ...(ending ? [`${word} -${ending[0]}`] : [])];
  });
}

/** "Works" means one thing in a clause about staging, and another after "not". */
function clauseFeatures(clause: string): string[] {
  const kinds = KINDS.filter(([, pattern]) => pattern.test(clause)).map(([kind]) => kind);
  const setting = kinds.includes('bad') ? 'bad' : kinds.includes('elsewhere') ? 'elsewhere' : 'fact';
  const pairs = kinds.flatMap((kind, index) => kinds.slice(index + 1).map((other) => `${setting}:${kind}+${other}`));
  return [
    ...kinds.map((kind) => `has:${kind}`),
    ...pairs,
    `is:${kinds.join('+')}`,
    ...wordsOf(clause).map((word) => `${setting}:${stemOf(word)}`),
  ];
}

export const featuresOf = (sentences: string[]): string[] => [
  ...new Set([...sentences.flatMap(wordFeatures), ...sentences.flatMap(factsOf).flatMap(clauseFeatures)]),
];

interface Model {
  bias: number;
  /** By feature: its inverse document frequency, and its weight. */
  features: Record<string, [rarity: number, weight: number]>;
}

const require = createRequire(import.meta.url);

/** The log of the odds that these sentences claim that something works in production. */
export function claimScore(sentences: string[]): number {
  const { bias, features }: Model = require('../../../model/claims.json');
  let [sum, squares] = [0, 0];
  for (const name of featuresOf(sentences)) {
    const [rarity, weight] = (Object.hasOwn(features, name) && features[name]) || [0, 0];
    sum += rarity * weight;
    squares += rarity ** 2;
  }
  return bias + (squares > 0 ? sum / Math.sqrt(squares) : 0);
}
