// Every text that leaves prodproof, or is stored, goes through `Secrets` first: its own words and the config's through
// `hide`, and what came from outside through `scrub`.
import { unescape as decoded } from 'node:querystring';
import { getOrCreate } from '../core/numbers.js';
import { isTree } from './json.js';
import {
  HIDDEN,
  hideByShape,
  hideEmails,
  hideUrlLogins,
  isSensitiveName,
  isToken,
  mayBeSecret,
  replaceCredentials,
  urlPasswordsIn,
} from './scrub.js';
import { type Replacer, replacerOf } from './spellings.js';

/** Hiding anything shorter would shred ordinary words. */
const SHORTEST = 4;
const SHORTEST_VARIABLE = 6;
const SHORTEST_LINE = 12;
/** Keys whose values are our own words, or are compared with each other. */
const OWN_WORDS = new Set([
  'kind',
  'source',
  'id',
  'role',
  'reason',
  'state',
  'belongs',
  'age',
  'via',
  'key',
  'result',
  'type',
  'sha256',
  'configSha256',
  'commit',
]);

export const isSecretName = (name: string): boolean =>
  /token|secret|passw|passphrase|key|auth|cookie|credential|dsn|sig|bypass|session|webhook/i.test(name);

/** Keys whose values the core matches with the config, or with those of another run. */
const NAMES = new Set([
  'release',
  'releases',
  'environment',
  'image',
  'name',
  'process',
  'revision',
  'replacedBy',
  'ignoredBy',
  'method',
  'build',
  'file',
]);
/** Keys whose values must stay readable and apart, but may hold the value of a variable. */
const MAY_HOLD_VARIABLES = new Set(['route', 'path', 'failure', 'command', 'reproduce', 'answer']);
/** The config's keys for a command or a request's body. */
const FREE_TEXT = new Set(['cmd', 'run', 'send', 'body', 'verified', 'unproven', 'blocked', 'failed']);

const HARMLESS_NAME =
  /^(?:HOME|PWD|OLDPWD|SHELL|_|TERM|COLORTERM|LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME|npm_(?:package|lifecycle)_\w+)$|(?:^|_)(?:SHA1?|COMMIT|REV|REVISION|VERSION|RELEASE|TAG|REF|BRANCH|ENVIRONMENT|HOST|HOSTNAME|REGION|NAMESPACE|SERVICE|PROJECT|REPOSITORY|IMAGE|PATH)$/;
const FILE_PATH = /^(?:[.~]{0,2}\/[a-z.]|\/(?:Users|Library|Applications)\/|[A-Z]:\\|unix:\/\/)[^+=]*$/;
const ORIGIN = /^(?:https?:\/\/)?(?:[a-z\d-]+\.)+[a-z]{2,}(?::\d+)?\/?$/;
const HARMLESS_VALUES = [
  // A word, a number, a time, a short commit, a version, the type of an error.
  /^(?:[A-Za-z][a-z]{1,10}|[A-Z]{1,11}|\d{1,7}|[\d.]+(?:m?s|[mhd])|\d{4}-\d\d-\d\d[\dT :.Z+-]*|[\da-f]{7,12})$/,
  /^(?:[\w./-]+[@:])?v?\d+\.\d[\w.+-]*$|^[A-Z][A-Za-z]+(?:Error|Exception)$/,
  // A host, or a URL with no more than words in its path.
  /^(?:[a-z]+:\/\/)?(?:localhost|[\d.]{7,15}|(?:[a-z\d-]+\.)+[a-z]{2,})(?::\d+)?(?:\/(?:[a-z_-]{0,15}|v\d))*$/,
];

/** Whether its name or its look says that a variable is a secret, wherever the config uses it. */
export const isSecretVariable = (name: string, value: string): boolean =>
  isSecretName(name) ||
  (!HARMLESS_NAME.test(name) &&
    (/_(?:PASS|PWD?|PAT|SK)$/.test(name) || (/^[\w+=-]+$/.test(value) && /[A-Z]/.test(value) && isToken(value))));

/** `doubtful` is any variable that is not known to be harmless. */
function riskOf(name: string, value: string): 'none' | 'doubtful' | 'secret' {
  if (value.length < SHORTEST_VARIABLE || (FILE_PATH.test(value) && !isToken(value))) return 'none';
  if (/_(?:URL|HOST)$/.test(name) && ORIGIN.test(value)) return 'none';
  // Many variables that are named like a secret hold a word such as `local`.
  if (isSecretName(name) || isSensitiveName(name)) return /^[a-z]+$/.test(value) ? 'doubtful' : 'secret';
  if (HARMLESS_NAME.test(name) || (value.length < 200 && HARMLESS_VALUES.some((shape) => shape.test(value))))
    return 'none';
  return value.length >= 12 && mayBeSecret(value) ? 'secret' : 'doubtful';
}

/** A value may have been typed as it stands in a URL. */
const formsOf = (value: string): string[] =>
  [value, decoded(value), decoded(value.replaceAll('+', ' '))].filter(({ length }) => length >= SHORTEST);

type Finish = (text: string, key: string) => string;

/** A copy with `change` applied to every text in it but our own words. */
function mapTexts<Value>(value: Value, change: Finish, key = ''): Value {
  if (typeof value === 'string')
    return (OWN_WORDS.has(key) || (key === 'answer' && /^[a-z_]+$/.test(value)) ? value : change(value, key)) as Value;
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change, key)) as Value;
  if (!isTree(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, mapTexts(item, change, name)])) as Value;
}

/** Which known values are hidden: the config's secrets, those of the environment too, or also its doubtful variables. */
type Reach = 'config' | 'secret' | 'doubtful';

export class Secrets {
  #placeholders = new Map<string, string>();
  #variables = new Map<string, { placeholder: string; risk: Reach }>();
  #replacers = new Map<Reach, Replacer[]>();
  #public: string[] = [];
  #settings = '';
  #patterns: RegExp[] = [];

  /** Names that the record has to show, even where a header carries them too. */
  allow(...names: string[]): void {
    this.#public.push(...names);
    this.#replacers.clear();
  }

  /** The record shows the config's hosts, paths and names anyway, so they are kept in outside text too. */
  allowFrom(config: unknown): void {
    JSON.stringify(config, (key, value) => {
      if (FREE_TEXT.has(key) || key === 'headers') return undefined;
      if (typeof value !== 'string') this.#settings += `${key}\n`;
      else this.#settings += `${this.hide(value)}\n${URL.canParse(value) ? this.hide(new URL(value).href) : ''}\n`;
      return value;
    });
    this.#replacers.clear();
  }

  isPublic = (text: string): boolean =>
    this.#settings.includes(text) || this.#public.some((name) => name.includes(text));

  add(secret: string | undefined, placeholder = HIDDEN): void {
    const value = secret?.trim() ?? '';
    if (value.length < SHORTEST || this.#placeholders.has(value)) return;
    for (const form of formsOf(value)) this.#placeholders.set(form, placeholder);
    this.#replacers.clear();
  }

  /** Hides whatever looks like this, such as any token of a vendor. */
  addPattern(pattern: RegExp): void {
    this.#patterns.push(pattern);
  }

  /** Finds the secrets that were typed straight into a config. */
  addFrom(value: unknown, key = '', inHeaders = false): void {
    if (Array.isArray(value)) for (const item of value) this.addFrom(item, key);
    else if (isTree(value))
      for (const [name, item] of Object.entries(value)) this.addFrom(item, name, key === 'headers');
    else if (typeof value !== 'string') return;
    else if (inHeaders ? isSecretName(key) : ['bearer', 'password', 'webhook'].includes(key))
      this.add(value.replace(/^(Bearer|Basic|Token) /i, ''));
    else if (/^https?:\/\//i.test(value) && URL.canParse(value)) this.addFromUrl(new URL(value));
    else {
      for (const password of urlPasswordsIn(value)) this.add(password);
      if (inHeaders || FREE_TEXT.has(key)) this.#addTyped(value);
    }
  }

  /** A credential that is a plain word, as in `-u admin:admin`, is hidden only where the whole command is shown. */
  #addTyped(command: string): void {
    const known = this.hide(command);
    const shown = replaceCredentials(known, (credential) => {
      if (mayBeSecret(credential) || isToken(credential)) this.add(credential);
      return HIDDEN;
    });
    if (shown !== known) this.add(command, shown.trim());
  }

  /** A command can print any variable, and an app any that it shares with the pipeline. */
  addFromEnvironment(env: Record<string, string | undefined>): void {
    const keep = (value: string, placeholder: string, risk: Reach): void => {
      for (const form of formsOf(value)) {
        if (this.#variables.has(form) && (risk !== 'secret' || this.#variables.get(form)?.risk === risk)) continue;
        this.#variables.set(form, { placeholder, risk });
        this.#replacers.clear();
      }
    };
    for (const [name, given = ''] of Object.entries(env)) {
      const value = given.trim();
      const passwords = urlPasswordsIn(value);
      for (const password of passwords) keep(password, HIDDEN, /^[a-z]+$/.test(password) ? 'doubtful' : 'secret');
      // Without its password, a database's URL is a host that a report should name.
      const risk = passwords.length > 0 && !isSecretName(name) ? 'none' : riskOf(name, value);
      if (risk === 'none') continue;
      // Often only the first or the last line of a text is kept.
      const lines = value.split(/\s*\n\s*/).filter(({ length }) => length >= SHORTEST_LINE);
      for (const part of [value, ...lines]) keep(part, `\${${name}}`, risk);
    }
  }

  addFromUrl({ username, password, search }: URL): void {
    this.add(password || username);
    if (password) this.add(Buffer.from(`${decoded(username)}:${decoded(password)}`).toString('base64'));
    for (const [, name = '', value = ''] of search.matchAll(/[?&]([^&=]*)=([^&]*)/g))
      if (isSecretName(decoded(name)) || (isSensitiveName(name) && mayBeSecret(value))) this.add(value);
  }

  #replacersFor(reach: Reach): Replacer[] {
    const variables = [...this.#variables]
      .filter(([value, { risk }]) => (reach === 'doubtful' || reach === risk) && !this.isPublic(value))
      .map(([value, { placeholder }]) => [value, placeholder] as const);
    return [...new Map([...variables, ...this.#placeholders])]
      .filter(([secret]) => !this.#public.some((name) => name.includes(secret)))
      .sort(([a], [b]) => b.length - a.length)
      .map(([secret, placeholder]) => replacerOf(secret, placeholder));
  }

  /** Hides known values, and logins in URLs. By default, the result does not depend on variables that the config does not use. */
  hide(text: string, reach: Reach = 'config'): string {
    let result = text;
    for (const replace of getOrCreate(this.#replacers, reach, () => this.#replacersFor(reach)))
      result = replace(result);
    for (const pattern of this.#patterns) result = result.replace(pattern, HIDDEN);
    return hideUrlLogins(result);
  }

  /** For outside text: also hides any variable that is not known to be harmless, and what looks private. */
  scrub(text: string): string {
    return hideByShape(this.hide(text, 'doubtful'), this.isPublic);
  }

  /** A copy of our own data, with `hide` applied to every text in it. */
  hideIn<Value>(value: Value): Value {
    return mapTexts(value, (text, key) => this.hide(text, MAY_HOLD_VARIABLES.has(key) ? 'secret' : 'config'));
  }

  #scrubAt(key: string, text: string): string {
    if (NAMES.has(key)) return this.hide(text);
    if (MAY_HOLD_VARIABLES.has(key)) return this.hide(text, 'secret');
    // A link is of no use without its query.
    if (key === 'link') return hideEmails(this.hide(text, 'secret'), this.isPublic);
    return this.isPublic(text) ? this.hide(text) : this.scrub(text);
  }

  /** A copy of data from outside, with every text in it scrubbed, unless it is a name, and then given to `finish`. */
  scrubIn<Value>(value: Value, finish: Finish = (text) => text): Value {
    // Rows repeat the same few names.
    const done = new Map<string, string>();
    return mapTexts(value, (text, key) =>
      getOrCreate(done, `${key} ${text}`, () => finish(this.#scrubAt(key, text), key)),
    );
  }
}

/** A URL's user and password as an Authorization header, if it has them. */
export function basicAuthOf({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(`${decoded(username)}:${decoded(password)}`).toString('base64')}` };
}
