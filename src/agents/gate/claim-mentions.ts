// Finds a name in a claim, and tells from the English around it what is said of it.
import { escapeRegExp } from '../../core/glob.js';

/** A word of the claim, with the text of its sentence on either side. */
export interface Mention {
  text: string;
  before: string;
  after: string;
}

const CONTEXT_CHARS = 200;

/** `deploy@10.0.0.7` is a login. */
export const NAME_AT_VERSION =
  /(?<![\w.@/:-])(?:@[\w.-]{1,100}\/)?[\w.-]{1,100}@(?!\d+(?:\.\d+){3})v?(?:[0-9a-f]{7,64}\b|\d[\w.+-]{0,100}\w|\d)/g;
export const BARE_VERSION =
  /(?<![\w.@/:+-])(?:v\d{1,9}(?:\.\d{1,9}){0,2}|\d{1,9}\.\d{1,9}(?:\.\d{1,9})?)(?:[-+][\w.-]{0,100}\w)?(?![\w%@]|\.\d)/g;
export const COMMIT = /(?<![\w@/.-])[0-9a-f]{7,64}(?![\w@/-])/g;
/** Names that the wording itself gives to a service. */
export const CALLED_A_SERVICE =
  /(?<=\bthe )[a-z][\w-]{0,60}(?= (?:micro)?service\b(?! (?:worker|account|layer|class|mesh)))|(?<![\w@/.-])(?!self-)[a-z][\w-]{0,60}-(?:service|svc|api|worker)(?![\w@/-]|\.\w)/gi;
export const DEPLOYED_BY_NAME = /(?<=\b(?:(?:re)?deployed|shipped|rolled out) )[a-z][\w-]{0,60}(?= to prod)/gi;

/** Such a word before a version, or before "service", is no name. */
export const NO_NAME =
  /^(?:|an?|the|th(?:is|at|ese|ose|em)|its?|our|your|my|all|and|to|in|on|of|at|as|is|for|now|with|both|each|every|no|new|old|same|whole|entire|main|web|live|prod(?:uction)?|version|release|tag|build|image|chart|app|service|backend|frontend|background|customer|healthy|running|runs|serv(?:es|ing)|everything|changes?|(?:hot)?fix|patch|code|straight|back|out|\w+ed|\w+ly|v?\d.*)$/i;

/** The rest of a plural subject. In "bumped express@5.1.0, and it works", a new clause begins instead. */
const AND_MORE =
  '(?:(?:, [\\w.@+-]+){0,10},? (?:and|&) (?!(?:they|all|both|we|tests|things) )\\S+(?=(?: \\w+)? (?:work|run|look|are|were)\\b))?';
const IS_CLAIMED = new RegExp(
  `^(?: (?:micro)?service)?${AND_MORE}(?: (?:both|all|now|also))? (?:works?|runs?|looks? (?:good|fine|healthy)|(?:is|are|was|were)(?: (?:now|both|all|also))? (?:live|working|healthy|stable|verified|deployed|running|serving|up|fine|good|green|in prod\\w*))\\b`,
  'i',
);
const IS_SHIPPED =
  /\b(?:(?:re)?deployed|shipped|released?|verified|promoted|rolled (?:out|back to))(?: (?:is|to|as|version|release))?:? (?:[\w.@+-]+(?:,|,? and) ){0,10}$/i;
const IS_PAST =
  /\b(?:from|replac\w+|instead of|unlike|than|was|not|since|after|previous\w*|old|alongside|beside|baseline)(?: (?:release|version))?:? $/i;
const IS_SET_ASIDE =
  /^(?: (?:micro)?service)? (?:was the (?:previous|old|last)\b|(?:is|was|has|does)(?:n't| not\b| never\b| still (?!up|live|healthy|work|fine))|(?:is|remains) un(?:verified|proven|touched|changed)|failed\b)/i;
const IS_OBJECT = /\b(?:to|with|of|on|for|using|uses) $/i;
const IS_TOOL = /\b(?:with|using|uses|calls?) (?:the )?(?:new )?$|(?:'s|’s|\bits) $/i;
const OF_DEPENDENCIES =
  /\b(?:bump|up(?:grad|dat)|downgrad|pin(?:ned|s|\b)|install|migrat|dependenc|package|librar|us(?:es|ing)\b|add(?:ed|s)\b|switch|moved)/i;
const CALLED_A_DEPENDENCY = /^ (?:bump|upgrade|update|dependency|package)\b/i;

/** Leaves out what the claim only compares with, or says is not verified. */
export function mentions(claim: string, pattern: RegExp): Mention[] {
  return claim
    .split(/(?<=[.!?;])\s+|\n/)
    .flatMap((sentence) =>
      [...sentence.matchAll(pattern)].map(({ 0: text, index }) => ({
        text,
        before: sentence.slice(Math.max(0, index - CONTEXT_CHARS), index),
        after: sentence.slice(index + text.length, index + text.length + CONTEXT_CHARS),
      })),
    )
    .filter(({ before, after }) => !IS_PAST.test(before) && !IS_SET_ASIDE.test(after));
}

export const anyWordOf = (words: string[], flags: string): RegExp =>
  new RegExp(`(?<![\\w@/.-])(?:${words.map(escapeRegExp).join('|') || '(?!)'})(?![\\w@/+-]|\\.\\w)`, `g${flags}`);

/** "With express@5.1.0", "calls billing". */
export const isInPassing = ({ before }: Mention): boolean => IS_TOOL.test(before);

/** "Billing works", and not "the upgrade to express@5.1.0 works". */
export const isClaimed = (one: Mention): boolean =>
  IS_CLAIMED.test(one.after) && !IS_OBJECT.test(one.before) && !isInPassing(one);

export const isShipped = ({ before, after }: Mention): boolean =>
  IS_SHIPPED.test(before) && !CALLED_A_DEPENDENCY.test(after);

export const isAmongDependencies = ({ before, after }: Mention): boolean => OF_DEPENDENCIES.test(`${before} ${after}`);
