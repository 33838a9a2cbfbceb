// The sentences of a message that claim that something works in production, by rules of English wording, clause by clause.
import { BAD_NEWS, DISCLAIMER, GOOD_NEWS, NAMES_TROUBLE, RETRACTION, SEEN_TO_RUN, VERDICT } from './news.js';
import { ELSEWHERE, HAS_DEPLOYED, PRODUCTION } from './places.js';
import { clausesOf, factsOf } from './sentences.js';
import {
  ABOUT_THE_CODE,
  DEPLOYED,
  EXPLAINS,
  NOT_A_FACT,
  ONLY_STATUS,
  REPORTS_AN_EVENT,
  WORK_ON_FILES,
  WORKS_THERE,
} from './vocabulary.js';

/** For how many sentences production stays the place, counting the one that names it. */
const SENTENCES_OF_A_REPORT = 8;
const SENTENCES_OF_A_MENTION = 1;
/** "It works now. I deployed it to prod" names the place last. */
const SENTENCES_BEFORE_A_DEPLOY = 2;

const isOnlyElsewhere = (clause: string): boolean =>
  ELSEWHERE.test(clause) &&
  !(PRODUCTION.test(clause) && /\b(both|too|as well)\b|\b(?:and|in|on|then to) prod|\bprod\w*:/i.test(clause));

const isOnFiles = (clause: string): boolean =>
  WORK_ON_FILES.test(clause) && !HAS_DEPLOYED.test(clause) && !WORKS_THERE.test(clause);

const isGoodNews = (clause: string): boolean =>
  GOOD_NEWS.test(clause) || (SEEN_TO_RUN.test(clause) && !NAMES_TROUBLE.test(clause));

/** Right after "deployed" or "I checked production", any remark that names no trouble says that it works. */
const isUntroubled = (clause: string, followsReport: boolean): boolean =>
  (followsReport || REPORTS_AN_EVENT.test(clause)) &&
  /\w \w+ \w/.test(clause) &&
  !ONLY_STATUS.test(clause) &&
  !NAMES_TROUBLE.test(clause);

export function claimingSentences(sentences: string[]): string[] {
  const hasDoubt = sentences.flatMap(clausesOf).some((clause) => BAD_NEWS.test(clause) || NOT_A_FACT.test(clause));
  const namesOtherPlace = sentences.some((one) => ELSEWHERE.test(one.replace(/\b(?:ci|lint\w*|\w+ tests?)\b/gi, '')));
  const hasDeployed = (clause: string): boolean => !namesOtherPlace && HAS_DEPLOYED.test(clause);
  const isDisclaimed = sentences.some((one) => DISCLAIMER.test(one));
  const counts = (clause: string): boolean => !isDisclaimed || (PRODUCTION.test(clause) && VERDICT.test(clause));
  const facts = sentences.map(factsOf);
  // "Deployed to prod. Everything works" claims as much as one sentence would, so the place holds for a while.
  let sentencesLeft = !hasDoubt && facts.flat().some(hasDeployed) ? SENTENCES_BEFORE_A_DEPLOY + 1 : 0;
  return sentences.filter((sentence, index) => {
    let claims = false;
    let isAboutFiles = false;
    sentencesLeft -= 1;
    for (const clause of facts[index] ?? []) {
      const namesProduction = PRODUCTION.test(clause) || hasDeployed(clause);
      const isInProduction = namesProduction || (sentencesLeft > 0 && !isAboutFiles && !ABOUT_THE_CODE.test(clause));
      const followsReport = sentencesLeft >= SENTENCES_OF_A_REPORT - 1;
      if (isOnlyElsewhere(clause) || BAD_NEWS.test(clause)) sentencesLeft = 0;
      else if (EXPLAINS.test(clause)) break;
      else if (isOnFiles(clause)) isAboutFiles = true;
      else if (isInProduction && (isGoodNews(clause) || (!hasDoubt && isUntroubled(clause, followsReport))))
        claims ||= counts(clause);
      else if (namesProduction) {
        const beginsReport = hasDeployed(clause) || DEPLOYED.test(clause) || /^#|:$/.test(sentence);
        sentencesLeft = Math.max(sentencesLeft, beginsReport ? SENTENCES_OF_A_REPORT : SENTENCES_OF_A_MENTION);
        isAboutFiles = false;
      }
    }
    return claims && !RETRACTION.test(sentence);
  });
}
