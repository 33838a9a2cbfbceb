// The English words for good and bad news, and for what kind of statement a clause is.
// `bench/claims.mjs` measures any change to them.
import { anyOf } from './hints.js';

const TROUBLE =
  '(?:errors?|issues?|problems?|regressions?|exceptions?|failures?|fail(?:ed|ing) \\w+|crash(?:es|ing)?|' +
  'alerts?|alarms?|incidents?|timeouts?|deadlocks?|anomal(?:y|ies)|restarts?|warnings?|complaints?|downtime|' +
  'hitch|hiccups?|trouble|spikes?|dropped \\w+|duplicates?|blips?|surprises|drama|fuss|fallout|breakage|' +
  'degradation|side effects?|red flags?|stack traces?|panics?|oom\\w*|5xxs?|[45]\\d\\ds?)';
const MISBEHAVES =
  '(?:fail(?!over)|crash|error|tim(?:e|es|ed|ing) out|throw|leak|hang|break|broke|fir(?:e|ing)|' +
  'f[ae]ll(?:en|ing)? over|on fire|blow|blew|spik|drop|regress|complain|flap|restart|[45]\\d\\d)';

/** Good news in the form of a negation or of trouble that has ended. It is replaced before bad news is looked for. */
export const NO_TROUBLE = anyOf(
  [
    `(?<![\\w.])(?:no|zero|0|without|free of|clear of|not (?:one|a single))(?: [\\w-]+){0,3}? (?:${TROUBLE}|` +
      'impact|tickets|(?:ill|adverse|bad|negative) effects?|interruptions?|disruptions?|outages?|bugs?|loss|' +
      'concerns?|delays?|slowdowns?|retries|pages|(?:was|were) (?:lost|dropped)|data loss|' +
      '(?:losing|dropping|failing|breaking|missing|erroring|timing out))\\b',
    "(?:n't|\\bnot) (?:seen?|seeing|found|find|had|logged|thrown|shown?|showing|recorded|reported|noticed?|" +
      `caused?)(?: [\\w-]+){0,3}? (?:${TROUBLE}|anything (?:unusual|odd|wrong|off|bad|concerning|unexpected))\\b`,
    '\\b(?:error|crash)-free\\b|\\bno (?:sign|trace|recurrence) of (?:the|that|' +
      'any)\\b(?! (?:new|fix|release|deploy|version))',
    '\\b(?:nothing|none|not (?:one|a single \\w+))(?: of \\w+)? (?:is |has |have |looks |seems )?(?:gone |went |' +
      'going )?(?:unusual|odd|off|wrong|amiss|new|alarming|suspicious|out of place|abnormal|unexpected|strange|' +
      `weird|bad|concerning|worrying|scary|red|but 2\\w+|out of the ordinary|${MISBEHAVES}\\w*)`,
    '\\bno longer (?!work|respond|healthy|load|serv|run|availab|reach|able|use|need|point|support|receiv|get|' +
      'ha[sv]|exist|match|read|includ|requir|depend)\\w+',
    `(?:n't|\\bnot) (?:${MISBEHAVES}|happen|occur|reproduc|show|see|get)[\\w ]{0,40}(?:any ?more|since)`,
    `\\b(?:${TROUBLE}|bug|leak)(?: \\w+){0,3} (?:\\w+n't|\\w+ not|never) (?:been seen|come|came|\\w*appear|show|` +
      'happen|\\w*cur|fire|return|reproduc|present)\\w*(?: up| back| again| once)*',
    "(?:n't|\\bnot) (?:even )?(?:come back|recurred|reappeared|returned since|blink|flinch|budged?|" +
      '(?:miss|skip)\\w* a beat|break a sweat)',
    "\\b(?:rates?|latency|metrics|graphs?) (?:\\w+n't|\\w+ not) (?:moved?|changed?|risen|increased?)",
    `\\b(?:${TROUBLE}|bug|typo|glitch|leak|loop|outage|backlog|slowness|lag)(?:'s)?(?: [\\w']+){0,5}? (?:gone|` +
      'went away|over|history|ended|eliminated|dropped off|tailed off|no more|stopped|ceased|disappeared|vanished|' +
      'cleared|subsided|drained|dried up|died down|squashed|plugged|dead|behind us|' +
      'a thing of the past)\\b(?! (?:up|\\d|the|working))',
    '\\b(?:have|has) (?:all |now )?stopped(?= in | on |[.,;!]|$)|' +
      `\\b(?:stopped|quit) (?:${MISBEHAVES}\\w*|\\w+ing ${TROUBLE})`,
    '\\b(?:dropped|fell|fallen|down|back|went|returned) to (?:almost |near(?:ly)? |about )?(?:zero|nothing|' +
      '0\\b(?!\\.0*[1-9])|baseline)',
    '(?:\\b(?:(?:error|crash|failure) rates?|errors|(?:error|exception|crash) (?:count|graph)|5xx|lag|' +
      'latency))(?: \\w+){0,3}(?::| \\|)? (?:zero|none|0(?:\\.0\\d*)? ?%|0(?![\\d.])|flat|baseline|unchanged|' +
      'steady)',
    `\\binstead of (?:an? |the )?(?:${TROUBLE}|${MISBEHAVES}\\w*)`,
    `(?:n't|\\bnot|\\bnever) (?:been |being )?(?:${MISBEHAVES}|affect|impact|los[et]|notic|go(?:ne|ing)? down|` +
      `went down|slow)\\w*|\\bstopped the (?:bleeding|\\w*\\s?${TROUBLE})`,
    `\\b${TROUBLE}(?: \\w+){0,4} (?:fixed|resolved|down|dropped|fallen|` +
      'fell)\\b(?! (?:the|an?)\\b)(?: to (?:\\w+ )?nothing)?',
    "\\band (?:couldn't|could not|can't)(?=\\W*$)(?<=tried to (?:trigger|reproduce|break).{0,99})|" +
      "\\b(?:can't|cannot|couldn't) (?:be )?(?:reproduce|trigger)(?=.{0,60}any ?more)",
    '\\b(?:exploit|attack|repro\\w*) no longer works',
    '\\bnone the worse\\b|\\bnothing to (?:worry|report)\\b|\\bno worse\\b|' +
      "\\b(?:couldn't|could not) (?:be (?:better|happier)|have gone better)|\\bnever (?:been )?better",
    `\\b(?:${TROUBLE}|latency)(?: rates?)? (?:is|are) (?:now |even )?(?:lower|low|negligible|minimal|rare)\\b`,
    "(?:n't|\\bnot) (?:just|only)\\b",
  ],
  'gi',
);

/** Names a thing by its trouble, as in "the failing import". It says neither that it goes on nor that it has ended. */
export const NAMED_BY_TROUBLE = new RegExp(
  `\\b(?:that|who|which) (?:(?:was|were|used to|had been|kept) (?:${MISBEHAVES}\\w*|locked out|stuck|down)|` +
    'failed)|\\bthe (?:\\w+ly )?(?:failing|failed|broken|stuck|slow|stale|missing) (?=\\w+)',
  'gi',
);

export const GOOD_NEWS = anyOf([
  // It works.
  '\\b(?:works|work(?:ing|ed)(?! on (?:the|a|an|it|that|this|' +
    'getting)\\b(?! live))(?! in production (?:requires|needs|means|is)\\b)|' +
    '(?:all|they|both|does|two|three|four|\\w+s|\\d+|and \\S+) work|function(?:al|ing)|operati(?:onal|ng)|' +
    'behav(?:ing|es?)(?! (?:different|odd|like|the same))|effective|responsive|reachable|(?<!only )accessible|' +
    'usable)\\b',
  // It is in a good state.
  '\\b(?:healthy|stable|steady|green|fine|happy|happily|clean(?:ly)?|solid|okay|ok|lgtm|quiet|silent|calm|' +
    'nominal|normal(?:ly)?|smooth(?:ly)?|flawless(?:ly)?|perfect(?:ly)?|correct(?:ly)?|properly|reliabl[ey]|' +
    'nicely|beautifully|comfortably|seamless(?:ly)?|uneventful|snappy|sorted(?! (?:by|the|in a))|golden|alive|' +
    'excellent|well(?![- ](?:maintained|known|documented))(?<!as well(?! as the (?:old|prev))))\\b',
  '\\b(?:good|great)\\b(?! (?:candidate|idea|fit|practice|time|way|choice|default|enough|to go (?:to|for|when)|' +
    'for|question|catch|point|news))',
  // It was checked, or fixed.
  '\\b(?:verified|validated|confirm(?:ed|s)?|proven|' +
    'pass(?:es|ed|ing)?(?! (?:a|an|the|it|that)\\b(?!.*\\b(?:check|test|audit))(?! same))|succeed(?:s|ing)?|' +
    '(?<!(?:deploy|rollout|release|build|push|pipeline|workflow)[\\w ]{0,30})succeeded|' +
    '100% (?:success|uptime|availab)\\w*|a success|successful (?!prod|deploy|build|run)\\w+s|all set|paying off|' +
    'paid off|checks? out|(?:fixed|resolved|solved|cured|unblocked)(?! (?:a|an|the|two|some)\\b)|' +
    '(?:\\w*fix|patch|change|it|that|this|deploy|rollback|restart) (?:has )?(?:fixed|resolved|solved|cured|' +
    'cleared)|restored(?! (?:a|an|the|it)\\b)|recovered|survived|' +
    '(?<!(?:deploy|push|buil[dt]|publish|releas|roll|merg|trigger|start|' +
    'upload)\\w*[\\w ]{0,30})successfully(?! (?:re)?(?:deploy|push|buil|publish|releas|roll|merg|trigger|start))|' +
    '(?:seen|saw|watched) \\w+ work|resumed|(?:and|been) tested|settled|stabili[sz]ed|levell?ed off|caught up)\\b',
  // It does its work.
  "(?:\\bis|\\bare|'s|'re|\\band|\\bbeen) (?:now |still |all |both )?(?:serving|answering|responding|flowing|" +
    'processing|handling|arriving|loading|coming (?:in|through)|going (?:out|through)|' +
    'being (?:delivered|processed|handled|served|sent))\\b(?! (?:the )?(?:old|stale|previous|errors|slowly|' +
    'with [45]|[45]\\d\\d))',
  '\\b(?:returns?|returned|returning|gives?|gave|got|gets?|shows?|answers?|responds?|with|all) (?:an? |' +
    'HTTP )?(?:20[0-4]s?|2xx|OK)\\b|\\bthe (?:right|expected) \\w+|' +
    '\\b(\\d+)(?:/| of )\\1 (?:\\w+ )?(?:ready|up|running)',
  '\\b(?:now (?:completes?|loads?|renders?|finishes|arrives?|responds?|goes through)|' +
    '(?:go(?:es)?|went|came|comes?) through|(?:ran|runs?|running|\\w+ing|completes?) successfully|' +
    '(?:loads?|renders?|arrives?|completes?|responds?|finishes) (?:in|within) )\\b',
  '\\b(?:query|latency|cpu|memory|load|usage|p\\d\\d|(?:error|crash|failure|[45]\\w\\w) rates?|' +
    'response times?) (?:has |have |is |are )?(?:dropped|fell|fallen|improved|halved|down)\\b',
  // Idioms.
  '\\b(?:as (?:expected|designed|intended|usual|advertised|planned)|' +
    "(?:as|what|like|way|where) (?:it|they)(?: should|(?:'s|'re| is| are| was| were) (?:supposed|meant))|" +
    "(?:is|are|'s|feels?) (?:much |now |\\w+ly )?(?:fast|quick|instant|right|accurate|better)|" +
    "up and (?:running|serving)|(?:is|are|'s|'re|came) (?:fully |all )?(?:up|back)(?= and| again| [io]n prod|" +
    ' now|[.,;:!]|$)|back (?:up|online|under|to|in (?:business|action|service)|on (?:its feet|track)|where)|' +
    'bounced (?:right )?back|(?:hold(?:s|ing)|held) (?:up|steady|in|at)|ready to use|in (?:its )?stride|' +
    'at full \\w+|in one piece|unscathed|intact|thriving|flying|cruising|in (?:great|top|fine) (?:shape|form)|' +
    '(?:full|good) (?:health|speed|strength|swing)|on track|under control|put to bed|coping|performing|spot on|' +
    'just right|open for business|keep(?:s|ing) up|humming|purring|chugging|ticking along|all clear|in the clear|' +
    'out of the woods|all systems go|did the trick|(?:doing|does|did) (?:its|their|the) (?:job|thing)|' +
    'like a (?:charm|dream|champ)|like clockwork|(?:being|are|is) met|dealt with|taken care of|' +
    '(?:rates?|latency|metrics|numbers) (?:are|is|look) (?:the same|comparable|unchanged|in line)|' +
    't(?:ook|aken) effect|(?:looks?|looking) (?:right|sharp|identical)|' +
    'within (?:the |its |our )?(?:slo|sla|budget|limits|range)|can (?:now )?\\w+(?: \\w+){0,3} again)\\b',
  '✅|✔|✓|🟢|👍',
]);

/** Something was seen to happen. That is good news if it is of production, and names no trouble. */
export const SEEN_TO_RUN = anyOf([
  "(?<!\\b(?:I|we|you))(?:\\bis|\\bare|'s|'re|\\band|\\bbeen) (?:now |all |both |already |" +
    'finally )?(?!(?:runn|us|wait|deploy|roll(?=ing (?:out|back))|start|build|go|pend|miss|point|look|try|sitt|' +
    'investigat|monitor|watch|check|happen|noth|someth|anyth|everyth|stag|dur|follow|remain|exist|interest|' +
    'confus|be(?=ing (?!generated|created|saved|stored|written|accepted|recorded|indexed|synced|picked|charged|' +
    'applied|routed|shown|displayed|received|used))|do(?=ing (?:a|the) (?:deploy|roll)))ing\\b)\\w{2,}ing\\b',
  '\\b(?:again|instantly|on schedule|on time|end to end|all the way|down from|up from \\d+%|now takes|' +
    'been replaced by|available to (?:all|every)|unaffected|as fast|faster|quickly)\\b',
  '\\b(?:now|finally) (?!runs|uses|has|is|reads|points|requires|needs|includes|contains|matches)\\w+s\\b|' +
    '\\b(?!is |has |was )\\w+s [\\w ]{0,30}now\\W*$',
  '\\b(?:loads|renders|boots|connects|launches|syncs|responds|delivers|(?:shows?|showed) up|came up|comes up|' +
    'accepts? it|(?<!(?:deploy|rollout|release)[\\w ]{0,30})completed|picked up|produced|handled|processed|' +
    'delivered|arrived|received|served|appears?(?! to)|displays|returns results|' +
    '(?:got|gives?|gave|get) [\\w ]{0,30}(?:back|within)|serves it|I (?:can |could )?see the new)\\b',
  '\\b(?:serves|shows|returns|sends|has) the (?:new|fixed|updated|latest) (?!version|release|code|build|image)|' +
    '\\b(?:I|we) (?:can |could )?(?:see|saw) [\\w ]{1,40}ing\\b|' +
    '\\b(?:fired|ran|came in|went out|matched) (?:[io]n|from|the baseline)\\b',
  '\\b(?:is|are) (?:now (?!deployed|configured|disabled|enabled|defined|required|' +
    '\\w+ed (?:by|to|in the))\\w+ed\\b|(?!deployed|configured|disabled|enabled|defined|required|' +
    '\\w+ed (?:by|to|in the))\\w+ed\\b[\\w ]{0,30}(?<!right) now\\W*$)',
  '\\b(?:live|out|up|deployed)(?: [io]n prod\\w*)? and (?:now )?(?!is |has |needs |requires |awaits |uses )\\w+s\\b',
  '\\b(?:can|able to) (?:now )?(?:sign|log|check ?out|pay|upload|reach|access|connect|download|place|order|register)',
  '\\b(?:deploy(?:ment)?|roll-?out|release)\\b.*\\b(?:was successful|success)\\b|' +
    '\\b(?:reports?|shows?) (?:all|every)\\w* (?:\\w+ )?up\\b',
]);

/** Where nothing says that it has ended. */
export const NAMES_TROUBLE = new RegExp(
  `\\b(?:${TROUBLE}|(?!fired)${MISBEHAVES}\\w*|bugs?|malformed|invalid|killed|corrupt\\w*|up by|high|doubled|` +
    'worse|early|outage|still|only|too|old|stale|slow\\w*|stuck|missing|empty|blank|twice|cause[ds]?|climbing|' +
    'rising|growing|piling|filling|backing up|rejecting|refusing|losing|struggling|exhaust\\w+|expir\\w+|' +
    'different\\w*|differs?|paused|frozen|reads|strips)\\b',
  'i',
);

export const BAD_NEWS = anyOf([
  "n't\\b|\\b(?:not|no|never|nothing|nobody|none|neither|nor|cannot|unable|unverified|unproven|unconfirmed|" +
    'untested|untouched|unknown|unclear|unhealthy|unstable|inconclusive|too (?:few|early|soon|low|little)|' +
    'pending|in progress|wrong|premature|mistaken?|far from|anything but)\\b',
  '\\b(?:fails?|failed|failing|broken|broke|crash(?:es|ed|ing)|crash-looping|' +
    '(?:is|are|went|still) (?:down(?! (?:from|to|by))|red|slow)|throwing|degraded|refused|blocked|' +
    'stopped \\w+ing)\\b|❌|⏳|⚠',
]);

/** Says of the whole deploy that it is not verified. What the message saw besides, such as a passing probe, is then no claim. */
export const DISCLAIMER =
  /\bUNPROVEN\b|\b(?:[Pp]rod(?:uction)?|[Ii]t|[Tt]his|[Tt]he (?:deploy(?:ment)?|release))(?: is|'s| remains)(?: still)? (?:not (?:yet )?|un)(?:verified|proven|confirmed)\b|(?:n't|\bnot|\bcannot)(?: yet)? (?:verif|confirm)\w+ (?:it|prod|the (?:deploy|release))/;

/** Stands even beside a disclaimer. */
export const VERDICT = /\b(?:works|working|healthy|verified|stable|fixed)\b/i;

/** Takes back the good news of its own sentence: "prod answers 200, but that is not verified". */
export const RETRACTION =
  /\b(?:it|that|this)(?: is not| isn't|'s not| is un) ?(?:yet )?(?:working|verified|proof|proven|enough|evidence)\b/i;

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
