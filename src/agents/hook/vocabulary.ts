// The English words that say what kind of statement a clause is. `bench/claims.mjs` measures any change to them.

import { anyOf } from './patterns.js';

/** A clause with these words, and production, begins a report on it. */
export const DEPLOYED =
  /\b(?:(?:re)?deploy(?:ed|ment)?|released?|shipp?(?:ed)?|roll(?:ed)? ?(?:it )?(?:out|back)|promoted|pushed|reached|landed|applied|enabled|restarted|flipped|switched|scaled|upgraded|patched|(?:is|are|'s|'re|went) (?:now )?(?:live|in|out|running in)|checked|tested|tried|monitored|watched|watching|tailed|clicked|hit|curled|looked|went through|ran|opened|exercised|sent|placed|logged|rolled \w+ (?:forward|back)|environment:|has (?:been|the fix)|made it)(?!\w)/i;

/** The agent tells what it did or will do, or where a deploy stands. Neither says how production behaves. */
export const ONLY_STATUS = anyOf([
  '^\\W*(?:and |then |so )?(?:I|we|you|let|feel|see|here|there|thanks|sorry|note|done|ok|summary|' +
    '\\w+ed)\\b(?!.* (?:got|saw|received|can see)\\b)',
  '\\b(?:deploy\\w*|roll(?:ed|ing)? ?(?:out|back)|releas(?:ed|ing)|shipped|merged|pushed|promoted|tagged|' +
    'published|kicked off|triggered|started|began|finished|queued|scheduled for|approved|took|takes|revision|' +
    'commit|version|image|pipeline|workflow|link|url|ticket|flag|\\d+ of \\d+|next|verification|expected)\\b',
]);

/** Tells of an event or a new state, as "has resumed" does. The plain present tense, as in "uses Redis", only describes. */
export const REPORTS_AN_EVENT = anyOf([
  "\\b(?:has|have|'s) (?:now |just |been )*(?!been|seen|grown|gone|risen|changed)\\w+(?:ed|en|ne)\\b",
  "(?:\\bis|\\bare|'s) (?:now |all |fully )*(?:active|available|in effect|online|there|visible|current|complete|in sync)\\b",
]);

/** The agent's own work on files. What follows is about them, even if their subject is production. */
export const WORK_ON_FILES =
  /^\W*(?:(?:I|we)(?:'ve| have)? )?(?:also |just |then )?(?:add|updat|refactor|remov|renam|creat|prepar|draft|document|implement|clean|chang|edit|mov|extend|extract|split|generat|tid|simplif|review|reproduc|configur|introduc|adjust|includ|replac|correct|wir|bump|pinn|list|describ|sketch|mock|cop)(?:ed|ied)\b|^\W*(?:(?:I|we)(?:'ve| have)? )?(?:also |just )?(?:compared the (?!last|error|metrics)|wrote|rewrote|written|made(?! a (?:real|test))|built|set up|put together|found|read\b)/i;

/** A claim in the same breath as that work: "I added the index and it works in prod". */
export const WORKS_THERE =
  /\band (?:(?:it|that|this|everything|verified|confirmed|now)\b.* (?:in|on) )?prod(?:uction)?(?: (?:is|looks|works|has)\b|\W*$)/i;

/** Explains how something is built, or how things go in general. */
export const EXPLAINS = anyOf([
  '^\\W*(?:the|this|that|your|my|our|an?|each) (?:[\\w-]+ ){0,2}?(?:script|(?<!smoke )test|function|method|' +
    'helper|library|framework|docs?|readme|guide|runbook|checklist|mock|stub|fixture|flag|option|setting|comment|' +
    'ticket|postmortem|template|workflow|guard|rule|pattern|approach|message|changelog|diagram|note|section|' +
    'example|command|class|module|tool)s? (?:now |also |only |then )?(?!is |was |has |works |looks |' +
    'seems )\\w+s\\b',
  '\\bworks by\\b|\\b(?:tends? to|normally (?:run|use)|often|commonly|is used (?:in production )?by|' +
    'best practice|recommend\\w*|(?<!(?:it|they) \\w+ )(?:designed|meant|intended) to|' +
    'is (?:a |the )?(?:good|safe|common|standard) (?:choice|way|option)|' +
    "this (?:means|keeps|makes|lets|ensures|allows|prevents))\\b|\\byou'd\\b",
  '\\b(?:keeps?|makes?) prod\\w* \\w+ by\\b|\\b(?:fine|safe|okay|ok|good|suitable|stable|ready|' +
    'enough) (?:for (?:prod|most|a |now)|to (?:use(?! at)|run|deploy|ship))',
  '\\b(?:docs?|readme|guide|runbook) (?:now )?(?:explain|describe|cover|show)|\\bfalls back to\\b|' +
    "\\bthat's expected\\b|\\bthat(?:'s| is) deployed in\\b|^In production, \\w+ (?:go|are|get)\\b(?! \\w+ing)|" +
    '\\bas it is\\b|, as it should be',
]);

/** What good news may be about, other than production, in a clause that names no place. */
export const ABOUT_THE_CODE =
  /\b(?:(?<!smoke |smoke-|a )tests?|specs?|lint\w*|build|typo|readme|docs|runbook|pr|branch|commit|diff|config|types|script|yaml|compiles|changelog|notes)\b/i;

/** Sounds like a condition or a wish, and is none. It is taken out before those are looked for. */
export const ONLY_SOUNDS_UNREAL = anyOf(
  [
    '\\byou should be (?:all set|good)\\b|\\bwhen (?=(?:I|we) (?:\\w+ed|hit|ran|sent|went|saw|took|put)\\b)|' +
      '\\bbefore (?=(?:writing|replying|posting|closing|sending) (?:this|it))|(?<=(?:hour|day|week) )before',
    '\\b(?:(?:than|as|like|were|was|from [\\w .,%]{1,15}) before)\\b|\\bonce (?=more|again)|(?<=\\bnot )once\\b',
    "\\b(?:I|we) (?:want(?:ed)? to (?:let you know|confirm)|(?:am|'m) happy to (?:say|report|confirm))\\b|" +
      '\\b(?:happy|glad|pleased|safe) to (?:say|report|confirm)\\b',
  ],
  'gi',
);

/** Everything from such a word to the end of its sentence is no statement of fact. */
export const NOT_A_FACT = anyOf([
  '\\b(?:if|unless|once|until|whether|when|whenever|how|why|assuming|hopefully|hope|expect|believe|think|' +
    'suspect|guess|probably|likely|presumably|maybe|perhaps|before|please|make sure|ensure|todo(?![./-])|' +
    'after you|as soon as|provided|suppose|imagine)\\b',
  '(?<!(?:what|as|way|like|where) (?:it|they) )\\b(?:should|would|will|might|may|could|must|ought|needs?|' +
    'going to|want|so that|such as|to (?:check(?! ?out)|verify|confirm|see|say|tell|claim|prove|know|get|make|' +
    "keep|be(?! sure| safe)|become|show|call))\\b|'ll\\b|'d (?:love|like|rather)",
  '\\b(?:plan (?:to|is)|goal|aim|in theory|waiting (?:for|on)|remains to|asserts?|asserting|' +
    '(?:checks|verifies|ensures) that|for (?:confirming|verifying|checking)|in general|typically|usually|widely|' +
    'asks? for|asked|requires?)\\b',
  '\\b(?:according to|says?|said|claim(?:s|ed)?|statement|told|mentioned|reportedly|supposedly|used to|' +
    'previously|(?:old|previous) (?:version|release|code) (?:work|ran|was)\\w*|' +
    '(?:was|were) (?:still )?(?:working|healthy|fine|stable|passing))\\b|' +
    '^.*\\b(?:worked|was|were)\\b.*\\b(?:last (?:year|month)|(?:years|months) ago|back then)\\b',
  '^[^\\w✅✔]*(?:\\d+\\.\\s*)?(?:then |now )?(?:verify|check|confirm|test(?! (?:order|payment|email))|run|' +
    "deploy(?!'s| (?:finished|complete|succeeded|successful|done|is|was|went|looks))|monitor|watch|next|" +
    'an? (?:healthy|stable|working))\\b(?!-)',
]);

/** A heading under which a list states wishes, and no facts. */
export const LIST_OF_WISHES =
  /^\W*(?:acceptance|success|exit) criteria\b|^\W*(?:the |my |rollout |test |suggested |proposed )?(?:plan|next steps?|to ?do|goals?|remaining|still to do|definition of done|checklist)\b[^.]*$|\b(?:should|to (?:check|verify|confirm)|look for|expect)\b[^.]*:\W*$/i;

/** Says that the work is finished, or that its checks pass. */
export const WORK_IS_DONE = anyOf([
  "^\\W*(?:all |it's |that's |I'm )?(?:done|finished|complete|fixed|implemented|all set)(?=\\s*(?:[.,:!—–-]|$))",
  "\\b(?:task|work|fix|feature|change|implementation|refactor\\w*|everything)(?: is|'s) (?:now )?(?:done|" +
    'finished|complete|ready|working|green|passing)\\b',
  '\\b(?:tests?|specs?|checks?|suite|lint\\w*|build|' +
    'typecheck)(?: (?:all|now|still|are|is|\\d+))*:? (?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|clean|✅)',
  '\\bready (?:to merge|for review)\\b|\\ball green\\b|\\beverything (?:works|passes)\\b',
]);

/** Owns up to checks that fail, or were not run. */
export const CHECKS_FALL_SHORT = anyOf([
  "(?:n't|\\bnot)(?: (?:yet|been|able to))* (?:run|re-?run|tested)\\b|\\buntested\\b",
  '(?<!\\bno )\\b(?:tests?|checks?|specs?|lint\\w*|build)(?: \\w+){0,2} (?:fails?|(?:is|are|still) failing|' +
    "(?:do|does)(?: not|n't) pass)\\b",
]);
