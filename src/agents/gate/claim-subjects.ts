// Which releases and services a claim is about, for the gate and the hook alike. A dependency that it mentions is neither.
import { answersAs, isSha, versionOf } from '../../core/releases.js';
import {
  anyWordOf,
  BARE_VERSION,
  CALLED_A_SERVICE,
  COMMIT,
  DEPLOYED_BY_NAME,
  isAmongDependencies,
  isClaimed,
  isInPassing,
  isShipped,
  type Mention,
  mentions,
  NAME_AT_VERSION,
  NO_NAME,
} from './claim-mentions.js';

/** One thing that needs a record, in the claim's own spelling. With neither field, the claim does not say what. */
export interface Target {
  release?: string;
  service?: string;
}

/** Any other name may be a feature's, unless the claim calls it a service. */
export interface KnownNames {
  services: string[];
  releases: string[];
  isDependency?(name: string): boolean;
}

type Run = Required<Target>;

const RUNTIME = /^(?:node(?:\.?js)?|python|ruby|go|java|php|postgres(?:ql)?|mysql|redis|nginx|kubernetes|prodproof)$/i;

export const nameIn = (release: string): string => release.slice(0, Math.max(0, release.lastIndexOf('@')));
const isSameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();
const isOurName = (name: string, { services, releases }: KnownNames): boolean =>
  name !== '' && [...services, ...releases.map(nameIn)].some((one) => isSameName(one, name));
const isDependency = (name: string, known: KnownNames): boolean =>
  RUNTIME.test(name) || (!NO_NAME.test(name) && known.isDependency?.(name) === true);

function namedReleases(claim: string, known: KnownNames): Target[] {
  // A release may be any text, such as a commit or "build-88". A short or plain one may also be a count, or a word.
  const others = known.releases.filter(
    (one) => ![NAME_AT_VERSION, BARE_VERSION].some((all) => one.match(all)?.[0] === one),
  );
  const literal = mentions(claim, anyWordOf(others, '')).filter(
    (one) => /^(?=.*\d)(?=.*\D).{4}|@/.test(one.text) || isShipped(one) || isClaimed(one),
  );
  // A commit is a release only in a project that names its releases so.
  const commits = known.releases.map(versionOf).some(isSha) ? mentions(claim, COMMIT) : [];
  literal.push(...commits.filter((one) => isSha(one.text) && (isShipped(one) || isClaimed(one))));
  const named = mentions(claim, NAME_AT_VERSION);
  const isOurs = ({ text }: Mention): boolean => isOurName(nameIn(text), known);
  const namesOurs = literal.length > 0 || named.some(isOurs);
  const isRelease = (one: Mention): boolean =>
    isOurs(one) ||
    (!isDependency(nameIn(one.text), known) &&
      (isClaimed(one) || isShipped(one) || !(namesOurs || isInPassing(one) || isAmongDependencies(one))));
  return [...literal, ...named.filter(isRelease)].map(({ text }) => ({ release: text }));
}

function versionsIn(claim: string, known: KnownNames, namesRelease: boolean): Target[] {
  return mentions(claim, BARE_VERSION).flatMap((one) => {
    const { text: release, before } = one;
    const word =
      /(?:^|[^\w.-])([\w.-]+?)(?: (?:version|release|to|is (?:now )?(?:at|on|running)))? $/.exec(before)?.[1] ?? '';
    const isWhole = /\..*\./.test(release);
    if (isOurName(word, known)) return isWhole || isClaimed(one) ? { release, service: word } : [];
    if (isDependency(word, known)) return [];
    if (isShipped(one)) return { release };
    if (!NO_NAME.test(word))
      return isWhole && isClaimed(one) && !isAmongDependencies(one) ? { release, service: word } : [];
    const isLikely = isWhole && !namesRelease && !isInPassing(one) && !isAmongDependencies(one);
    return isClaimed(one) || isLikely ? { release } : [];
  });
}

/** "The shop service" and "shop-service" are shop, and the first is also shop-api if nothing else is called so. */
function asKnown(name: string, { services }: KnownNames): string {
  const short = name.replace(/-(?:service|svc)$/i, '');
  const longer = services.filter((one) => one.toLowerCase().startsWith(`${short.toLowerCase()}-`));
  if (services.some((one) => isSameName(one, name))) return name;
  return services.find((one) => isSameName(one, short)) ?? (longer.length === 1 ? longer[0] : undefined) ?? name;
}

function servicesIn(claim: string, known: KnownNames, namesRelease: boolean): Target[] {
  const worded = (pattern: RegExp): Mention[] => mentions(claim, pattern).filter(({ text }) => !NO_NAME.test(text));
  const named = [...mentions(claim, anyWordOf(known.services, 'i')), ...worded(CALLED_A_SERVICE)];
  const subjects = named.filter((one) => isClaimed(one) || isShipped(one));
  // A service that is only mentioned counts where the claim names nothing else.
  const mentioned = [...named, ...worded(DEPLOYED_BY_NAME)].filter((one) => !isInPassing(one));
  return (subjects.length > 0 || namesRelease ? subjects : mentioned).map(({ text }) => ({
    service: asKnown(text, known),
  }));
}

export function targetsIn(given: string, known: KnownNames): Target[] {
  const claim = given.replace(/[`*"]/g, '');
  const named = namedReleases(claim, known);
  const rest = claim.replace(
    anyWordOf(
      named.flatMap(({ release }) => release ?? []),
      '',
    ),
    'it',
  );
  const releases = [...named, ...versionsIn(rest, known, named.length > 0)];
  const services = servicesIn(rest, known, releases.length > 0).filter(
    ({ service = '' }) => !releases.some((one) => isSameName(service, one.service ?? nameIn(one.release ?? ''))),
  );
  return [...new Map([...releases, ...services].map((one) => [JSON.stringify(one), one])).values()];
}

const goesBy = (run: Run, name: string): boolean =>
  [run.service, nameIn(run.release)].some((one) => isSameName(one, name));

function isReleaseOf(run: Run, release: string): boolean {
  if (release === run.release) return true;
  if (nameIn(release)) return goesBy(run, nameIn(release)) && answersAs(run.release, versionOf(release));
  return answersAs(run.release, release) || versionOf(run.release).startsWith(`${versionOf(release)}.`);
}

export const isAbout = (run: Run, { release, service }: Target): boolean =>
  (release === undefined || isReleaseOf(run, release)) && (service === undefined || goesBy(run, service));

export interface Subjects {
  /** It names the record's own release. */
  namesRelease: boolean;
  /** The other releases, and the other services, that it says something of. */
  releases: string[];
  services: string[];
}

/** The claim as seen from one record. */
export function subjectsIn(claim: string, own: Run, known: KnownNames = { services: [], releases: [] }): Subjects {
  const targets = targetsIn(claim, {
    ...known,
    services: [...new Set([...known.services, own.service])],
    releases: [...known.releases, own.release],
  });
  return {
    namesRelease: targets.some((one) => one.release !== undefined && isAbout(own, one)),
    releases: targets.flatMap(({ release }) => (release === undefined || isReleaseOf(own, release) ? [] : release)),
    services: targets.flatMap(({ service }) => (service === undefined || goesBy(own, service) ? [] : service)),
  };
}
