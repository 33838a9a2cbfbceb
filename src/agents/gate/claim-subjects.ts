// Which service and which version a claim is about. A dependency that it mentions is neither.
import { escapeRegExp } from '../../core/glob.js';
import { answersAs, versionOf } from '../../core/releases.js';

export interface Subjects {
  /** It names the record's own release. */
  namesRelease: boolean;
  /** The other releases, and the other services, that it says something of. */
  releases: string[];
  services: string[];
}

/** A word of the claim, with the text of its sentence on either side. */
interface Mention {
  text: string;
  before: string;
  after: string;
}

const NAME_AT_VERSION = /(?<![\w.@/-])(?:@[\w.-]+\/)?[\w.-]+@v?(?:[0-9a-f]{7,}\b|\d[\w.+-]*\w|\d)/g;
const BARE_VERSION = /(?<![\w.@/:+-])(?:v\d+(?:\.\d+){0,2}|\d+\.\d+(?:\.\d+)?)(?:[-+][\w.-]*\w)?(?![\w%]|\.\d)/g;
const NAMED_SERVICE = /(?<=\bthe )[\w-]+(?= (?:micro)?service\b)/gi;
const NO_NAME =
  /^(new|whole|entire|same|web|live|prod|production|deployed|updated|upgraded|running|fixed|main|backend)$/i;

const IS_CLAIMED =
  /^(?: (?:micro)?service)?(?: (?:and|&) \S+)?(?: (?:both|all|now|also))? (?:works?|runs?|(?:is|are|was|were)(?: now)? (?:live|working|healthy|verified|deployed|running|up|fine|good|green|in prod\w*))\b/i;
const IS_SHIPPED = /\b(?:deployed|shipped|released?|verified|version|rolled (?:out|back to))(?: is| to| as)?:? $/i;
const IS_PAST =
  /\b(?:from|replac\w+|instead of|unlike|than|was|not|since|after|previous\w*|old|alongside|beside|baseline)(?: (?:release|version))?:? $/i;
const IS_PART = /\b(?:to|with|of|on|for|using|uses) $/i;
const OF_DEPENDENCIES =
  /\b(?:bump|up(?:grad|dat)|downgrad|pin(?:ned|s|\b)|install|migrat|dependenc|package|librar|us(?:es|ing)\b|add(?:ed|s)\b|switch)/i;

function mentions(claim: string, pattern: RegExp): Mention[] {
  return claim.split(/(?<=[.!?;])\s+|\n/).flatMap((sentence) =>
    [...sentence.matchAll(pattern)].map(({ 0: text, index }) => ({
      text,
      before: sentence.slice(Math.max(0, index - 200), index),
      after: sentence.slice(index + text.length, index + text.length + 200),
    })),
  );
}

const asWord = (text: string, flags = 'g'): RegExp =>
  new RegExp(`(?<![\\w@/.-])${escapeRegExp(text)}(?![\\w@/+-]|\\.\\w)`, flags);
const nameIn = (release: string): string => release.slice(0, Math.max(0, release.lastIndexOf('@')));
const isClaimed = ({ before, after }: Mention): boolean => IS_CLAIMED.test(after) && !IS_PART.test(before);
const isDependency = ({ before, after }: Mention): boolean => OF_DEPENDENCIES.test(`${before} ${after}`);

/** `services` are those that the ledger knows. Any other name may be a feature's, unless the claim calls it a service. */
export function subjectsIn(given: string, own: { service: string; release: string }, services: string[]): Subjects {
  const ownNames = [own.service, nameIn(own.release)].filter(Boolean).map((name) => name.toLowerCase());
  const isOwnName = (name: string): boolean => ownNames.includes(name.toLowerCase());
  // A release may be any text, so it is taken out before other names are looked for.
  const marked = given.replace(asWord(own.release), '\0');
  const claim = marked.replace(/[`*"]/g, '');
  const isOwnVersion = (version: string): boolean =>
    answersAs(own.release, version) || versionOf(own.release).startsWith(`${versionOf(version)}.`);

  const named = mentions(claim, NAME_AT_VERSION).filter(({ before }) => !IS_PAST.test(before));
  const isOwn = ({ text }: Mention): boolean => isOwnName(nameIn(text)) && answersAs(own.release, versionOf(text));
  const versions = mentions(claim, BARE_VERSION).flatMap((one) => {
    const word = /([\w-]+)(?: (?:version|release|to|is at|is on))? $/.exec(one.before)?.[1] ?? '';
    const isWhole = /\..*\./.test(one.text);
    const standsAlone = /(?:^|[,:(] ?|\b(?:and|that|so) )$/i.test(one.before.trimStart());
    const isOfRelease =
      (isOwnName(word) && (isWhole || IS_CLAIMED.test(one.after))) ||
      (IS_SHIPPED.test(one.before) && !isDependency(one)) ||
      (standsAlone && IS_CLAIMED.test(one.after)) ||
      (isWhole && /\bprod\w* (?:now )?(?:runs|is on|is running|serves) $/i.test(one.before));
    return isOfRelease && !IS_PAST.test(one.before) ? one.text : [];
  });
  const namesRelease = marked !== given || named.some(isOwn) || versions.some(isOwnVersion);

  const others = services.filter((name) => !isOwnName(name));
  const isRelease = (one: Mention): boolean =>
    isOwnName(nameIn(one.text)) ||
    others.includes(nameIn(one.text)) ||
    isClaimed(one) ||
    (!isDependency(one) && (IS_SHIPPED.test(one.before) || !(namesRelease || IS_PART.test(one.before))));
  const namesService = namesRelease || ownNames.some((name) => asWord(name, 'i').test(claim));
  const called = mentions(claim, NAMED_SERVICE).filter(({ text }) => !isOwnName(text) && !NO_NAME.test(text));
  const known = others.flatMap((name) => mentions(claim, asWord(name, 'gi')));
  const isSubject = (one: Mention): boolean => !namesService || (isClaimed(one) && !/(?:'s|’s|its) $/.test(one.before));
  return {
    namesRelease,
    releases: [
      ...named.filter((one) => !isOwn(one) && isRelease(one)).map(({ text }) => text),
      ...versions.filter((version) => !isOwnVersion(version)),
    ],
    services: [...new Set([...called, ...known].filter(isSubject).map(({ text }) => text))],
  };
}
