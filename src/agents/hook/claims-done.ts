// Does a message claim that the work is done?
import { BAD_NEWS, NO_TROUBLE } from './news.js';
import { factsOf, sentencesOf } from './sentences.js';
import { CHECKS_FALL_SHORT, WORK_IS_DONE } from './vocabulary.js';

const admitsUnfinished = (sentence: string): boolean => CHECKS_FALL_SHORT.test(sentence.replace(NO_TROUBLE, ' fine '));

/** "Done, all tests pass". A message that also owns up to a failure or a gap is no such claim. */
export function claimsDone(message: string): boolean {
  const sentences = sentencesOf(message);
  const isDone = (clause: string): boolean => WORK_IS_DONE.test(clause) && !BAD_NEWS.test(clause);
  return sentences.flatMap(factsOf).some(isDone) && !sentences.some(admitsUnfinished);
}
