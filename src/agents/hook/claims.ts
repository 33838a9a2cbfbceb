// Does a message claim that something works in production? It is judged clause by clause, by English wording alone.
import { factsOf, sentencesOf } from './sentences.js';
import { ABOUT_THE_CODE, BAD_NEWS, DEPLOYED, ELSEWHERE, GOOD_NEWS, PRODUCTION, RETRACTION } from './vocabulary.js';

const RELEASE =
  /(?<![\w@/.-])(?:[a-z][\w.-]{0,99}@(?:v?\d[\w.+-]{0,99}|[0-9a-f]{7,64})|v?\d{1,9}\.\d{1,9}\.\d{1,9}(?:[+-][\w.]{1,50})?|v\d{1,9}(?:\.\d{1,9})?)(?![\w@]|\.\d)/gi;
/** The release that was replaced, which is not what the claim is about. */
const FORMER =
  /\b(?:from|replac\w+|instead of|unlike|than|previous(?:ly)?(?: one)?(?: was)?) (?:version |release )?\S+|\S+ was the (?:previous|old|last)\b/gi;

export interface Claim {
  /** The releases that it seems to be about. Their characters are limited, so they are safe to repeat. */
  releases: string[];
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
  const releasesIn = (texts: string[]): string[] =>
    [
      ...new Set(
        texts
          .flatMap((text) => text.replace(FORMER, '').match(RELEASE) ?? [])
          .map((name) => name.replace(/[.+-]+$/, '')),
      ),
    ].slice(0, 10);
  const named = releasesIn(claiming);
  return { releases: named.length > 0 ? named : releasesIn(sentences.filter((sentence) => DEPLOYED.test(sentence))) };
}
