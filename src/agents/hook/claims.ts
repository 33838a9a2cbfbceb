// Does a message claim that something works in production? Rules know the usual wordings, and a small model the others.
import { claimScore } from './claim-model.js';
import { claimingSentences } from './claim-rules.js';
import { mayClaim } from './hints.js';
import { DISCLAIMER } from './news.js';
import { hasPlace, namesPlace } from './places.js';
import { factsOf, sentencesOf } from './sentences.js';
import { DEPLOYED } from './vocabulary.js';

export interface Claim {
  /** The sentences that make it. */
  sentences: string[];
  /** The message's sentences about a deploy, which may name what the claim only calls "it". */
  context: string[];
}

/** A long message is scored in overlapping passages of this many sentences, so that its other news does not drown a claim. */
const PASSAGE = 8;
/** The score that makes a passage a claim, and one sentence by itself, by whether the rules find one in it. */
const LEAST_SCORE = { withRules: { passage: -1.5, sentence: 0 }, alone: { passage: -0.2, sentence: 3 } };

function passagesOf(sentences: string[]): string[][] {
  const count = Math.max(1, Math.ceil(sentences.length / (PASSAGE / 2)) - 1);
  return Array.from({ length: count }, (_, index) => sentences.slice((index * PASSAGE) / 2).slice(0, PASSAGE));
}

const statedIn = (sentence: string): string => factsOf(sentence).join(', and ');

/** The first passage in which the model agrees that one of `candidates` makes a claim. */
function likelyPassage(
  sentences: string[],
  candidates: string[],
  least: typeof LEAST_SCORE.alone,
): string[] | undefined {
  const isClear = (one: string[]): boolean => claimScore(one) > least.sentence;
  const isLikely = (passage: string[]): boolean =>
    passage.some((one) => candidates.includes(one)) && claimScore(passage) > least.passage;
  return passagesOf(sentences).find(isLikely) ?? candidates.map((one) => [one]).find(isClear);
}

function byModel(sentences: string[]): string[] {
  // Who says that the deploy is not verified has done what the hook asks.
  if (sentences.some((one) => DISCLAIMER.test(one))) return [];
  const passage = likelyPassage(sentences, sentences.filter(hasPlace), LEAST_SCORE.alone);
  return passage?.filter(hasPlace).map(statedIn).filter(Boolean) ?? [];
}

function byRules(sentences: string[]): string[] {
  const claiming = claimingSentences(sentences);
  // "It works" scores low by itself, and its place may be a few sentences back.
  const withPlace = [...sentences.filter(namesPlace).slice(0, 1), ...claiming].slice(0, PASSAGE);
  const { withRules } = LEAST_SCORE;
  return likelyPassage(sentences, claiming, withRules) || claimScore(withPlace) > withRules.sentence ? claiming : [];
}

export function findClaim(message: string): Claim | null {
  if (!mayClaim(message) || !hasPlace(message)) return null;
  const sentences = sentencesOf(message);
  const ruled = namesPlace(message) ? byRules(sentences) : [];
  const claiming = ruled.length > 0 ? ruled : byModel(sentences);
  if (claiming.length === 0) return null;
  return { sentences: claiming, context: sentences.map(statedIn).filter((one) => DEPLOYED.test(one)) };
}
