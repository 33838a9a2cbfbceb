// Does a message claim that something works in production? It is judged clause by clause, by English wording alone.
// This file is all that runs for most messages, so it imports nothing.

const any = (...parts: string[]): RegExp => new RegExp(parts.join('|'), 'i');

const NOT_THE_PLACE =
  'builds?|bundles?|config(?:uration)?s?|mode|code|credentials|secrets?|stages?|settings|flags?|dependencies|branch|profile|image|dump|snapshot|rules?|ready|readiness';
const PROD = any(
  `(?<![\\w/.@-])(?:prod|production)(?![\\w/-]|\\.\\w| (?:${NOT_THE_PLACE})\\b)`,
  '\\blive (?:site|system|app|service|environment|traffic|website|api|server|store)\\b',
  '\\blive (?:for|to|with) (?:all |our |real )*(?:customers|users|everyone)',
  "(?:\\bis|\\bare|'s|'re|\\bwent) (?:now |back )?live\\b",
);
const ELSEWHERE =
  /\b(staging|local(ly|host)?|dev|ci|preview|sandbox|my (machine|laptop)|test environment|(unit|integration) tests?|copy of|emulator|simulator)\b/i;

const TROUBLE =
  '(?:errors?|issues?|problems?|regressions?|exceptions?|failures?|fail(?:ed|ing) \\w+|crash(?:es)?|alerts?|incidents?|timeouts?|deadlocks?|5xx|[45]\\d\\ds?)';
/** Good news in the form of a negation. It is replaced before negations are looked for. */
const ABSENCE = new RegExp(
  [
    `\\b(?:no|zero|0|without|free of|not (?:one|a single))(?: [\\w-]+){0,2}? ${TROUBLE}\\b`,
    '\\b(?:error|crash)-free\\b',
    '\\bno longer (?!work|respond|healthy|load|serv|run|availab|reach)\\w+',
    "(?:n't|\\bnot) (?:fail|crash|error|tim|throw|leak|hang|break)[\\w ]{0,30}any ?more",
    `\\b(?:${TROUBLE}|bug|leak|outage)(?: [\\w']+){0,3}? (?:gone|stopped|disappeared|cleared|dropped to zero)\\b`,
    '\\bstopped (?:fail|crash|error|throw|leak|timing)\\w*',
    '\\berror rate(?: \\w+){0,3} (?:zero|0 ?%|flat|baseline)',
    "(?:n't|\\bnot) (?:just|only)\\b",
  ].join('|'),
  'gi',
);
const GOOD = any(
  '\\b(?:works|work(?:ing|ed)(?! on (?:the|a|an|it|that|this|getting)\\b(?! live))(?! in production (?:requires|needs|means|is)\\b)|(?:all|they|both|\\w+s|\\d+) work|healthy|stable|verified|validated|confirm(?:ed)?|operational|functional|functioning|green|fine|(?:good|great)(?! (?:candidate|idea|fit|practice|time|way|choice|default|enough|to go|for))|happy|clean(?:ly)?|solid|okay|ok)\\b',
  '\\b(?:(?:fixed|resolved)(?! (?:a|an|the|two|some)\\b)|restored|recovered|pass(?:es|ed|ing)|succeeds?|succeeding|correct(?:ly)?|properly|normal(?:ly)?|smoothly|flawlessly|perfectly|well|nominal)\\b',
  '\\b(?:as (?:expected|designed|intended)|what it should|up and (?:running|serving)|is up\\b(?! to)|back (?:up|online|under|to)|hold(?:s|ing) (?:up|steady)|humming|checks out|all clear|can (?:now )?\\w+(?: \\w+){0,3} again|(?:ran|runs?|running|completes?) successfully)\\b',
  '✅|✔|🟢|👍',
);
const DENIAL = any(
  "n't\\b|\\b(?:not|no|never|nothing|neither|nor|cannot|unable|unverified|unproven|unconfirmed|untested|unknown|unclear|unhealthy|unstable|inconclusive|too (?:few|early|soon)|pending)\\b",
  '\\b(?:fails?|failed|failing|broken|broke|crash(?:es|ed|ing)|(?:is|are|went|still) down|throwing|degraded|refused)\\b|❌|⏳|⚠',
);
/** Everything from such a word to the end of its sentence is no statement of fact. */
const UNREAL = any(
  '\\b(?:if|unless|once|until|whether|when|how|assuming|hopefully|hope|expect|believe|think|suspect|guess|probably|likely|presumably|maybe|perhaps|before|please|make sure|ensure|todo)\\b',
  "(?<!what it )\\b(?:should|would|will|might|may|could|must|ought|needs? to|going to|want|plan to|so that|such as|to (?:check|verify|confirm|see|say|claim|prove|know|get|make|keep))\\b|'ll\\b",
  '\\b(?:according to|says?|said|claim(?:s|ed)|told|mentioned|reportedly|supposedly|used to|previously|(?:was|were) (?:still )?(?:working|healthy|fine|stable))\\b',
  '^\\W*(?:\\d+\\.\\s*)?(?:verify|check|confirm|test|run|deploy|monitor|watch|next)\\b',
);
const DEPLOYED = /\b(deploy(ed|ment)?|released?|shipp?(ed)?|roll(ed)? ?out|promoted|pushed|is live|checked|tested)\b/i;
const RELEASE =
  /(?<![\w@/.-])(?:[a-z][\w.-]{0,99}@(?:v?\d[\w.+-]{0,99}|[0-9a-f]{7,64})|v?\d{1,9}\.\d{1,9}\.\d{1,9}(?:[+-][\w.]{1,50})?|v\d{1,9}(?:\.\d{1,9})?)(?![\w@]|\.\d)/gi;
/** The release that was replaced, which is not what the claim is about. */
const FORMER =
  /\b(?:from|replac\w+|instead of|unlike|than|previous(?:ly)?(?: one)?(?: was)?) (?:version |release )?\S+|\S+ was the (?:previous|old|last)\b/gi;
const LONGEST_SENTENCE = 2000;

function sentencesOf(message: string): string[] {
  const prose = message
    .replace(/[‘’]/g, "'")
    .replace(/^ *(```|~~~)[\s\S]*?(?:^ *\1|$(?![\s\S]))/gm, '')
    .replace(/^ *(?:>|[-*] \[ \]).*$/gm, '')
    .replace(/"[^"\n]{0,300} [^"\n]{0,300}"|“[^”\n]{0,300}”|`[^`\n]{0,300} [^`\n]{0,300}`/g, 'that')
    .replace(/[*`]|\b_|_\b/g, '');
  return prose
    .split(/\n|(?<=[.!?])\s/)
    .map((sentence) => sentence.trim().slice(0, LONGEST_SENTENCE))
    .filter(Boolean);
}

/** The clauses of a sentence that state a fact. */
function factsOf(sentence: string): string[] {
  if (sentence.endsWith('?')) return [];
  const clauses = sentence
    .replace(ABSENCE, ' fine')
    .split(
      /;|\s[—–]\s(?=\w+ (?:is|are|has|was))|,? \b(?:but|because|although|though|while|however)\b|, (?:and|so|which)\b|(?<=^(?:although|though|while)\b[^,]*),/i,
    );
  const unreal = clauses.findIndex((clause) => UNREAL.test(clause));
  if (unreal < 0) return clauses;
  // "It works in prod, please close the ticket" has made its claim before the word that is no fact.
  const clause = clauses[unreal] ?? '';
  const stated = clause.slice(0, clause.search(UNREAL));
  return [
    ...clauses.slice(0, unreal),
    ...(PROD.test(stated) && !/\b(if|unless|once|assuming)\b/i.test(clause) ? [stated] : []),
  ];
}

const isGoodNews = (clause: string): boolean => GOOD.test(clause) && !DENIAL.test(clause);

export interface Claim {
  /** The releases that it seems to be about. Their characters are limited, so they are safe to repeat. */
  releases: string[];
}

export function findClaim(message: string): Claim | null {
  if (!PROD.test(message)) return null;
  const sentences = sentencesOf(message);
  /** "Deployed to prod. Everything works" claims as much as one sentence would. */
  let carried = 0;
  const claiming = sentences.filter((sentence) => {
    const facts = factsOf(sentence);
    let claims = false;
    carried -= 1;
    for (const clause of facts) {
      const here = PROD.test(clause);
      const onlyElsewhere =
        ELSEWHERE.test(clause) && !(here && /\b(both|too|as well)\b|\b(?:and|in|on) prod/i.test(clause));
      if (onlyElsewhere || DENIAL.test(clause)) carried = 0;
      else if (
        isGoodNews(clause) &&
        (here || (carried > 0 && !/\b(tests?|lint\w*|build|typo|readme|docs)\b/i.test(clause)))
      )
        claims = true;
      else if (here) carried = DEPLOYED.test(clause) || /^#|:$/.test(sentence) ? 2 : 1;
    }
    return claims;
  });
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
