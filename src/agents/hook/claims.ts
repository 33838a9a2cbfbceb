// Does a message claim that something works in production, or that the work is done?
// It is judged clause by clause, by English wording alone.
import { factsOf, sentencesOf } from './sentences.js';
import {
  ABOUT_THE_CODE,
  BAD_NEWS,
  CHECKS_FALL_SHORT,
  DEPLOYED,
  ELSEWHERE,
  GOOD_NEWS,
  NO_TROUBLE,
  PRODUCTION,
  RETRACTION,
  WORK_IS_DONE,
} from './vocabulary.js';

export interface Claim {
  /** The sentences that make it. */
  sentences: string[];
  /** The message's sentences about a deploy, which may name what the claim only calls "it". */
  context: string[];
}

const isOnlyElsewhere = (clause: string): boolean =>
  ELSEWHERE.test(clause) && !(PRODUCTION.test(clause) && /\b(both|too|as well)\b|\b(?:and|in|on) prod/i.test(clause));

function claimingSentences(sentences: string[]): string[] {
  // "Deployed to prod. Everything works" claims as much as one sentence would, so the place holds for a while.
  let sentencesInProduction = 0;
  return sentences.filter((sentence) => {
    let claims = false;
    sentencesInProduction -= 1;
    for (const clause of factsOf(sentence)) {
      const namesProduction = PRODUCTION.test(clause);
      const isAboutProduction = namesProduction || (sentencesInProduction > 0 && !ABOUT_THE_CODE.test(clause));
      if (isOnlyElsewhere(clause) || BAD_NEWS.test(clause)) sentencesInProduction = 0;
      else if (isAboutProduction && GOOD_NEWS.test(clause)) claims = true;
      else if (namesProduction) sentencesInProduction = DEPLOYED.test(clause) || /^#|:$/.test(sentence) ? 2 : 1;
    }
    return claims && !RETRACTION.test(sentence);
  });
}

export function findClaim(message: string): Claim | null {
  if (!PRODUCTION.test(message)) return null;
  const sentences = sentencesOf(message);
  const claiming = claimingSentences(sentences);
  if (claiming.length === 0) return null;
  return {
    sentences: claiming,
    context: sentences.map((one) => factsOf(one).join(', and ')).filter((one) => DEPLOYED.test(one)),
  };
}

const admitsUnfinished = (sentence: string): boolean => CHECKS_FALL_SHORT.test(sentence.replace(NO_TROUBLE, ' fine '));

/** "Done, all tests pass". A message that also owns up to a failure or a gap is no such claim. */
export function claimsDone(message: string): boolean {
  const sentences = sentencesOf(message);
  const isDone = (clause: string): boolean => WORK_IS_DONE.test(clause) && !BAD_NEWS.test(clause);
  return sentences.flatMap(factsOf).some(isDone) && !sentences.some(admitsUnfinished);
}
