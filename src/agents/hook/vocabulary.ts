// The English words by which a claim is known. `bench/claims.mjs` measures any change to them.

export const anyOf = (parts: string[], flags = 'i'): RegExp => new RegExp(parts.join('|'), flags);

/** After "production", these make it a kind of thing, and not the place. */
const NOT_THE_PLACE =
  'builds?|bundles?|config(?:uration)?s?|mode|code|credentials|secrets?|keys?|tokens?|stages|settings|flags?|dependencies|branch|profile|image|dump|snapshot|backup|(?:alert )?rules?|ready|readiness|dockerfile|manifests?|overlay|values|block|template|schema|systems|use|grade|quality|checklist|access|step|bug';
const PEOPLE = '(?:real |all |our |the )*(?:customers|users|shoppers|visitors)';

export const PRODUCTION = anyOf([
  `(?<![\\w/.@=-])(?:prod|production)(?:-(?:eu|us|uk|ap|east|west|\\d)\\w*)?(?![\\w/-]|\\.\\w| (?:${NOT_THE_PLACE})\\b)`,
  '\\blive (?:site|system|app|service|environment|traffic|website|api|server|store|url|endpoint|cluster)\\b',
  '\\blive (?:for|to|with) (?:all |our |real )*(?:customers|users|everyone)',
  "(?:\\bis|\\bare|'s|'re|\\bwent|\\bbeen) (?:now |back )?live\\b(?!-)",
  '\\b(?:site|website|store|service|app) is back (?:up|online)\\b',
  '\\b(?:outage|incident) (?:is|has been) (?:now )?(?:over|resolved)\\b',
  `\\breal (?:customers|users|traffic)\\b|\\bfor ${PEOPLE} (?:now|again)\\b|\\b(?:now|again) for ${PEOPLE}\\b`,
  `\\b${PEOPLE} (?:are no longer|no longer|(?:are )? ?fine|can [\\w ]{1,30} again|are [\\w ]{1,30} again)\\b`,
]);

export const ELSEWHERE = anyOf([
  '\\b(?:staging|local(?:ly|host)?|dev|development|ci|qa|uat|preview|sandbox|my (?:machine|laptop)|emulator|simulator|minikube|kind cluster|review app)\\b',
  '\\b(?:test (?:environment|suite|named)|(?:unit|integration) tests?|(?:copy|mock|clone|replica) of|dry[- ]run|terraform plan|lint\\w*)\\b',
]);

const TROUBLE =
  '(?:errors?|issues?|problems?|regressions?|exceptions?|failures?|fail(?:ed|ing) \\w+|crash(?:es)?|alerts?|alarms?|incidents?|timeouts?|deadlocks?|anomal(?:y|ies)|restarts?|warnings?|complaints?|downtime|hitch|hiccups?|trouble|spikes?|dropped \\w+|5xx|[45]\\d\\ds?)';
const MISBEHAVES = '(?:fail|crash|error|tim(?:e|es|ing) out|throw|leak|hang|break|fir(?:e|ing)|[45]\\d\\d)';

/** Good news in the form of a negation or of trouble that has ended. It is replaced before bad news is looked for. */
export const NO_TROUBLE = anyOf(
  [
    `\\b(?:no|zero|0|without|free of|not (?:one|a single))(?: [\\w-]+){0,3}? ${TROUBLE}\\b`,
    `(?:n't|\\bnot) (?:seen?|seeing|found|find|had|logged|thrown|shown?|showing)(?: [\\w-]+){0,3}? ${TROUBLE}\\b`,
    '\\b(?:error|crash)-free\\b|\\bno (?:sign|trace|recurrence) of (?:the|that|any)\\b',
    `\\bnothing (?:unusual|odd|wrong|new|alarming|suspicious|concerning|broke|out of the ordinary|(?:is |has )?(?:broken|${MISBEHAVES}\\w*))`,
    '\\bno longer (?!work|respond|healthy|load|serv|run|availab|reach|able|use|need|point|support|receiv|get)\\w+',
    `(?:n't|\\bnot) (?:${MISBEHAVES}|happen|occur|reproduc|show)[\\w ]{0,30}any ?more`,
    "(?:n't|\\bnot) (?:come back|recurred|reappeared|returned since)",
    `\\b(?:${TROUBLE}|bug|leak|outage|backlog)(?: [\\w']+){0,4}? (?:gone|went away|over|stopped|ceased|disappeared|vanished|cleared|subsided|drained)\\b(?! (?:up|\\d|the|working))`,
    `\\b(?:have|has) (?:all |now )?stopped(?= in | on |[.,;!]|$)|\\bstopped ${MISBEHAVES}\\w*`,
    '\\b(?:dropped|fell|fallen|down|back|went|returned) to (?:zero|0\\b(?!\\.0*[1-9])|baseline)',
    '\\b(?:(?:error|crash|failure) rate|lag|latency)(?: \\w+){0,3}:? (?:zero|0(?:\\.0+)? ?%|flat|baseline|unchanged|steady)',
    `\\bthat (?:was|were|used to|had been) (?:broken|${MISBEHAVES}\\w*)|\\bthe (?:\\w+ly )?(?:failing|failed|broken) (?=\\w+)`,
    "(?:n't|\\bnot) (?:just|only)\\b",
  ],
  'gi',
);

export const GOOD_NEWS = anyOf([
  // It works.
  '\\b(?:works|work(?:ing|ed)(?! on (?:the|a|an|it|that|this|getting)\\b(?! live))(?! in production (?:requires|needs|means|is)\\b)|(?:all|they|both|does|\\w+s|\\d+|and \\S+) work|function(?:al|ing)|operational|behav(?:ing|es? (?:itself|now))|effective|responsive|reachable)\\b',
  // It is in a good state.
  '\\b(?:healthy|stable|steady|green|fine|happy|happily|clean(?:ly)?|solid|okay|ok|lgtm|quiet|calm|nominal|normal(?:ly)?|smooth(?:ly)?|flawless(?:ly)?|perfect(?:ly)?|correct(?:ly)?|properly|reliably|nicely|beautifully|well(?![- ](?:maintained|known|documented))(?<!as well))\\b',
  '\\b(?:good|great)\\b(?! (?:candidate|idea|fit|practice|time|way|choice|default|enough|to go|for|question|catch|point))',
  // It was checked, or mended.
  '\\b(?:verified|validated|confirm(?:ed|s)?|proven|pass(?:es|ed|ing)?(?! (?:a|an|the|it|that)\\b)|succeed(?:s|ing)?|a success|checks out|(?:fixed|resolved|solved)(?! (?:a|an|the|two|some)\\b)|(?:fix|patch|change|that|this) (?:fixed|resolved|solved)|restored(?! (?:a|an|the)\\b)|recovered|survived|settled|stabili[sz]ed|caught up)\\b',
  // It does its work.
  "(?:\\bis|\\bare|'s|'re|\\band) (?:now |still |all |both )?(?:serving|answering|responding|flowing|processing|handling|arriving|loading|coming (?:in|through)|going (?:out|through)|being (?:delivered|processed|handled|served|sent))\\b(?! (?:the )?(?:old|stale|previous|errors|slowly|with [45]|[45]\\d\\d))",
  '\\b(?:returns?|returned|returning|gives?|got|answers?|responds?(?: with)?) (?:an? |HTTP )?(?:20[0-4]s?|OK)\\b|\\bthe (?:right|expected) \\w+',
  '\\b(?:now (?:completes?|loads?|renders?|finishes|arrives?|responds?|goes through)|(?:go(?:es)?|went) through|(?:ran|runs?|running|\\w+ing|completes?) successfully|(?:loads?|renders?|arrives?|completes?|responds?) (?:in|within) )\\b',
  '\\b(?:query|latency|p9\\d|(?:error|crash) rate|response time) (?:has )?(?:dropped|fell|fallen|improved)\\b',
  // Idioms.
  "\\b(?:as (?:expected|designed|intended|it should)|what it should|up and (?:running|serving)|(?:is|are|'s) (?:up|back)(?= and| again|[.,;:!]|$)|back (?:up|online|under|to|in business)|hold(?:s|ing) (?:up|steady|in)|humming|all clear|all systems go|did the trick|doing its job|like a charm|can (?:now )?\\w+(?: \\w+){0,3} again)\\b",
  '✅|✔|🟢|👍',
]);

export const BAD_NEWS = anyOf([
  "n't\\b|\\b(?:not|no|never|nothing|nobody|none|neither|nor|cannot|unable|unverified|unproven|unconfirmed|untested|unknown|unclear|unhealthy|unstable|inconclusive|too (?:few|early|soon|low|little)|pending|in progress|wrong|premature|mistaken?)\\b",
  '\\b(?:fails?|failed|failing|broken|broke|crash(?:es|ed|ing)|crash-looping|(?:is|are|went|still) (?:down|red|slow)|throwing|degraded|refused|blocked|stopped \\w+ing)\\b|❌|⏳|⚠',
]);

/** Takes back the good news of its own sentence: "prod answers 200, but that is not verified". */
export const RETRACTION =
  /\b(?:it|that|this)(?: is not| isn't|'s not| is un) ?(?:yet )?(?:working|verified|proof|proven)\b/i;

/** Everything from such a word to the end of its sentence is no statement of fact. */
export const NOT_A_FACT = anyOf([
  '\\b(?:if|unless|once|until|whether|when|how|why|assuming|hopefully|hope|expect|believe|think|suspect|guess|probably|likely|presumably|maybe|perhaps|before|please|make sure|ensure|todo)\\b',
  "(?<!(?:what|as) it )\\b(?:should|would|will|might|may|could|must|ought|needs?|going to|want|so that|such as|to (?:check|verify|confirm|see|say|tell|claim|prove|know|get|make|keep|be|become))\\b|'ll\\b|'d (?:love|like|rather)",
  '\\b(?:plan (?:to|is)|goal|aim|in theory|waiting (?:for|on)|remains to|asserts?|asserting|for (?:confirming|verifying|checking)|in general|typically|usually|widely)\\b',
  '\\b(?:according to|says?|said|claim(?:s|ed)?|statement|told|mentioned|reportedly|supposedly|used to|previously|(?:old|previous) (?:version|release|code) (?:work|ran|was)\\w*|(?:was|were) (?:still )?(?:working|healthy|fine|stable))\\b',
  '^\\W*(?:\\d+\\.\\s*)?(?:verify|check|confirm|test|run|deploy(?! (?:finished|complete|succeeded|done|is|was|went))|monitor|watch|next|an? (?:healthy|stable|working))\\b',
]);

/** A heading under which a list states wishes, and no facts. */
export const LIST_OF_WISHES =
  /^\W*(?:acceptance|success|exit) criteria\b|^\W*(?:the |my |rollout )?(?:plan|next steps?|to ?do|goals?|remaining|still to do|definition of done)\b[^.]*$/i;

export const DEPLOYED =
  /\b(?:(?:re)?deploy(?:ed|ment)?|released?|shipp?(?:ed)?|roll(?:ed)? ?out|promoted|pushed|reached|is live|is in|checked|tested|monitored|watched|tailed|clicked|hit)\b/i;

/** What good news may be about, other than production, in a sentence that names no place. */
export const ABOUT_THE_CODE = /\b(?:(?<!smoke )tests?|lint\w*|build|typo|readme|docs|pr|diff|config|types)\b/i;

/** Says that the work is finished, or that its checks pass. */
export const WORK_IS_DONE = anyOf([
  "^\\W*(?:all |it's |that's |I'm )?(?:done|finished|complete|fixed|implemented|all set)(?=\\s*(?:[.,:!—–-]|$))",
  "\\b(?:task|work|fix|feature|change|implementation|refactor\\w*|everything)(?: is|'s) (?:now )?(?:done|finished|complete|ready|working|green|passing)\\b",
  '\\b(?:tests?|specs?|checks?|suite|lint\\w*|build|typecheck)(?: (?:all|now|still|are|is|\\d+))*:? (?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|clean|✅)',
  '\\bready (?:to merge|for review)\\b|\\ball green\\b|\\beverything (?:works|passes)\\b',
]);

/** Owns up to checks that fail, or were not run. */
export const CHECKS_FALL_SHORT = anyOf([
  "(?:n't|\\bnot)(?: (?:yet|been|able to))* (?:run|re-?run|tested)\\b|\\buntested\\b",
  "(?<!\\bno )\\b(?:tests?|checks?|specs?|lint\\w*|build)(?: \\w+){0,2} (?:fails?|(?:is|are|still) failing|(?:do|does)(?: not|n't) pass)\\b",
]);
