// Which releases, services and routes a claim is about. Their characters are limited, so they are safe to repeat.
import { escapeRegExp } from '../../core/glob.js';
import type { Claim } from './claims.js';
import { clausesOf } from './sentences.js';
import { BAD_NEWS } from './vocabulary.js';

/** Each needs a record. With neither field, the claim does not say what it is about. */
export interface Target {
  release?: string;
  service?: string;
}

export interface Subjects {
  targets: Target[];
  routes: string[];
}

export interface KnownNames {
  services: string[];
  /** What stands before the @ in the project's releases. */
  releaseNames: string[];
  isDependency(name: string): boolean;
}

const MOST_NAMES = 10;
const RELEASE =
  /(?<![\w@/.:-])(?:([a-z][\w.-]{0,99})@(?!\d+(?:\.\d+){3})(?:v?\d[\w.+-]{0,99}|[0-9a-f]{7,64})|v?\d{1,9}\.\d{1,9}\.\d{1,9}(?:[+-][\w.]{1,50})?|v\d{1,9}(?:\.\d{1,9})?)(?![\w@]|\.\d)/gi;
/** The release that was replaced, which is not what the claim is about. */
const FORMER =
  /\b(?:from|replac\w+|instead of|unlike|than|previous(?:ly)?(?: one)?(?: was)?) (?:version |release )?\S+|\S+ was the (?:previous|old|last)\b/gi;
/** Tried on the words before a version. The nearest verb says whether it was shipped, or only built with. */
const LEADS_TO_DEPENDENCY =
  /\b(?:bump\w*|upgrad\w+|downgrad\w+|updat\w+|install\w*|pin\w*|added|dependenc\w+|packages?|librar\w+|with|us(?:es|ing))\b(?!.*\b(?:deploy|releas|ship|roll|promot|verif)\w*)/i;
const FOLLOWS_DEPENDENCY = /^ (?:bump|upgrade|update|dependency|package)\b/i;
const FOLLOWS_RELEASE = /^ (?:now )?(?:works|is (?:now )?(?:live|healthy|stable|working|verified|deployed))\b/i;
const RUNTIME = /^(?:node(?:\.?js)?|python|ruby|go|java|php|postgres(?:ql)?|mysql|redis|nginx|kubernetes|prodproof)$/i;
/** Such a word before a version, or before "service", is no name. */
const NO_NAME =
  /^(?:a|an|the|this|that|its?|our|your|my|and|to|in|on|of|at|as|with|both|each|every|no|new|old|same|whole|main|web|live|prod\w*|version|release|tag|image|chart|app|service|cloud|run|ecs|kubernetes|k8s|docker|compose|systemd|backend|frontend|background|node|api|self|customer|healthy|running|everything|changes?|fix|hotfix|code|straight|directly|back|out|\w+ed|\w+ly|v?\d.*)$/i;
const SERVICE =
  /(?<![\w@/.-])(?:([a-z][\w-]{0,60}) (?:micro)?service(?= (?:is|was|has|now|works|runs|looks|(?:in|to|on) prod)|[.,:;]|$)|((?!self-)[a-z][\w-]{0,60}-(?:service|svc|api|worker))(?![\w@/-]))|\b(?:(?:re)?deployed|shipped|rolled out) ([a-z][\w-]{0,60}) to prod/gim;
/** In "shop works with the new billing client", nothing is claimed of billing. */
const MENTIONED_IN_PASSING = /\b(?:to|with|from|using|uses|calls?) (?:the )?(?:new )?[\w-]+/gi;
const ROUTE = /(?<![^\s(["'])\/[a-z][\w\-/:{}]{0,200}(?![\w\-/:{}]|\.\w)/gi;
const NO_ROUTE = /^\/(?:(?:healthz?|livez|readyz?|ping|metrics)$|(?:usr|etc|var|tmp|opt|srv|dev|home|Users)\/)/;

const distinct = (names: string[]): string[] => [...new Set(names)].slice(0, MOST_NAMES);
const hasWord = (text: string, word: string): boolean =>
  new RegExp(`(?<![\\w/.-])${escapeRegExp(word)}(?![\\w@/-])`, 'i').test(text);

function isDependency(match: RegExpExecArray, known: KnownNames): boolean {
  const [before, after] = [match.input.slice(0, match.index), match.input.slice(match.index + match[0].length)];
  const name = match[1] ?? /([\w.-]+) +(?:to |version )?$/.exec(before)?.[1] ?? '';
  const isOurs = [...known.services, ...known.releaseNames].some((one) => one.toLowerCase() === name.toLowerCase());
  if (isOurs || name === '' || (!match[1] && NO_NAME.test(name) && !RUNTIME.test(name))) return false;
  if (RUNTIME.test(name) || known.isDependency(name) || FOLLOWS_DEPENDENCY.test(after)) return true;
  return LEADS_TO_DEPENDENCY.test(before) && !FOLLOWS_RELEASE.test(after);
}

function releasesIn(texts: string[], known: KnownNames): string[] {
  const matches = texts.flatMap((text) => [...text.replace(FORMER, '').matchAll(RELEASE)]);
  const names = matches.filter((match) => !isDependency(match, known)).map(([name]) => name.replace(/[.+-]+$/, ''));
  // A bare version may be anything's, so only the first is taken for the release.
  const whole = names.filter((name) => name.includes('@'));
  return whole.length > 0 ? distinct(whole) : names.slice(0, 1);
}

/** A name that the ledger lacks counts only where the wording makes it a service: "checkout" alone may be a feature. */
function servicesIn(texts: string[], known: KnownNames): string[] {
  const text = texts.join('\n').replace(MENTIONED_IN_PASSING, (words) => (/prod/i.test(words) ? words : ''));
  const worded = [...text.matchAll(SERVICE)]
    .map((match) => match.slice(1).find(Boolean) ?? '')
    .filter((name) => !NO_NAME.test(name) && !known.releaseNames.includes(name));
  const asKnown = (name: string): string =>
    known.services.find((one) => one.toLowerCase() === name.toLowerCase()) ??
    known.services.find((one) => one.toLowerCase().split(/[-_.]/)[0] === name.toLowerCase().split(/[-_.]/)[0]) ??
    name;
  return distinct([...known.services.filter((service) => hasWord(text, service)), ...worded.map(asKnown)]);
}

export function subjectsOf({ sentences, context }: Claim, known: KnownNames): Subjects {
  const goodNewsIn = (texts: string[]): string[] => texts.flatMap(clausesOf).filter((clause) => !BAD_NEWS.test(clause));
  const firstFound = (lists: string[][]): string[] => lists.find((names) => names.length > 0) ?? [];
  const [claimed, deployed] = [goodNewsIn(sentences), goodNewsIn(context)];
  const releases = firstFound([claimed, sentences, context].map((texts) => releasesIn(texts, known)));
  const services = firstFound([claimed, deployed].map((texts) => servicesIn(texts, known)));
  const routes = claimed.flatMap((clause) => clause.match(ROUTE) ?? []).map((route) => route.replace(/:$/, ''));
  const isOnePair = releases.length === 1 && services.length === 1 && !releases[0]?.includes('@');
  const targets: Target[] = isOnePair
    ? [{ release: releases[0], service: services[0] }]
    : [...releases.map((release) => ({ release })), ...services.map((service) => ({ service }))];
  return {
    targets: targets.length > 0 ? targets : [{}],
    routes: distinct(routes.filter((route) => !NO_ROUTE.test(route))),
  };
}
