// Every text that leaves prodproof, or is stored, goes through `Secrets.hide` first.
import { isUtf8 } from 'node:buffer';
import { unescape as decoded } from 'node:querystring';
import { isTree } from './json.js';

/** A longer text would make a pattern too large to compile. */
const LONGEST_PATTERN = 1024;
const HTML_NAMES: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": 'apos' };

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');

/** Matches the number in hexadecimal digits of either case. */
const hex = (number: number, digits: number): string =>
  number
    .toString(16)
    .padStart(digits, '0')
    .replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);

/** Also matches what was encoded twice, as a URL inside a URL is. */
const percentEncoded = (bytes: Iterable<number>): string =>
  [...bytes].map((byte) => `%(?:25)?${hex(byte, 2)}`).join('');

/** The escaped forms come first, so that a match takes all of `&amp;` and not only its `&`. */
function patternOf(char: string): string {
  if (/[A-Za-z0-9]/.test(char)) return char;
  const code = char.codePointAt(0) ?? 0;
  const utf8 = Buffer.from(char);
  const units = char.split('').map((unit) => unit.charCodeAt(0));
  const forms = [
    percentEncoded(utf8),
    units.map((unit) => `\\\\u${hex(unit, 4)}`).join(''),
    `&#0*${code};`,
    `&#[xX]0*${hex(code, 1)};`,
    HTML_NAMES[char] && `&${HTML_NAMES[char]};`,
    char === '/' ? '\\\\/' : literal(JSON.stringify(char).slice(1, -1)),
    char === ' ' && '\\+',
    // The shell's quoting, in a command that reproduces a gap.
    char === "'" && literal("'\\''"),
    // UTF-8 that was read as Latin-1, and Latin-1 that was read as UTF-8.
    ...(code > 0x7f ? [literal(utf8.toString('latin1')), '\ufffd'] : []),
    ...(code > 0x7f && code <= 0xff ? [percentEncoded([code]), '&[A-Za-z]{3,6};'] : []),
    literal(char),
  ];
  return `(?:${[...new Set(forms.filter(Boolean))].join('|')})`;
}

/** What to give `replaceAll` to find `text` after it has been through a URL, JSON, HTML or a wrong character set. */
function spellingsOf(text: string): (string | RegExp)[] {
  if (/^[A-Za-z0-9]+$/.test(text)) return [text];
  if (text.length <= LONGEST_PATTERN) return [new RegExp([...text].map(patternOf).join(''), 'g')];
  return [text, encodeURIComponent(text.toWellFormed()), JSON.stringify(text).slice(1, -1)];
}

/** Applies `change` to the text in `bytes`, be it UTF-8, Latin-1, UTF-16 or part of a binary file. Other bytes stay as they are. */
export function changeTextIn(bytes: Buffer, change: (text: string) => string): Buffer {
  const encoding = isUtf8(bytes) ? 'utf8' : 'latin1';
  let result: Buffer = Buffer.from(change(bytes.toString(encoding)), encoding);
  if (!result.includes(0)) return result;
  // UTF-16 has two byte orders, and inside a binary file it may start at an odd offset.
  for (const start of [0, 1]) {
    for (const isBigEndian of [false, true]) {
      const ordered = (units: Buffer): Buffer => (isBigEndian ? Buffer.from(units).swap16() : units);
      const end = result.length - ((result.length - start) % 2);
      const text = ordered(result.subarray(start, end)).toString('utf16le');
      const changed = change(text);
      if (changed === text) continue;
      result = Buffer.concat([
        result.subarray(0, start),
        ordered(Buffer.from(changed, 'utf16le')),
        result.subarray(end),
      ]);
    }
  }
  return result;
}

const HIDDEN = '[redacted]';
/** Hiding anything shorter would shred ordinary words. */
const SHORTEST = 4;
/** Many variables that are named like a secret hold a word such as `true` or `local`. */
const SHORTEST_VARIABLE = 8;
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

/**
 * `user:password@` after any scheme. People leave `/`, `#` and `@` in a password unescaped, so it runs to the last `@`
 * before the host. A port before a path and an image's digest look alike, and are no passwords.
 */
const URL_LOGIN =
  /(:(?:\\?\/){2})([^\s/?#:"'<>[\]]{0,200}):(?!\d+\\?[/?#])([^\s"<>]{1,500}?)@(?!sha256:|[^\s/?"'<>,]{0,500}@)/g;
/** The same, in a URL that is itself percent-encoded. */
const ENCODED_URL_LOGIN = /(%3A%2F%2F)[\w.~-]{0,200}%3A(?!\d+%2F)[\w.~!*%-]{1,500}%40/gi;
/** In a web address, a user without a password is a token, as in a DSN. */
const WEB_USER = /(https?:\/\/)[^\s/@'"]{1,500}@/gi;
/** As in `jdbc:postgresql://db/shop?password=…`. */
const PASSWORD_PARAMETER = /([?&;](?:password|passwd|pwd)=)(?!\$\{)([^\s&;"'<>]+)/gi;

/** Hides what shows by its place or shape that it is a secret, although nobody has named it. */
function hideByShape(text: string): string {
  if (!/@|%40|=/.test(text)) return text;
  return text
    .replace(URL_LOGIN, `$1${HIDDEN}@`)
    .replace(ENCODED_URL_LOGIN, `$1${HIDDEN}%40`)
    .replace(WEB_USER, `$1${HIDDEN}@`)
    .replace(PASSWORD_PARAMETER, `$1${HIDDEN}`);
}

export class Secrets {
  #placeholders = new Map<string, string>();
  #longestFirst: [spelling: string | RegExp, placeholder: string][] | null = null;
  #public: string[] = [];
  #patterns: RegExp[] = [];

  /** Names that the record has to show, even where a header carries them too. */
  allow(...names: string[]): void {
    this.#public.push(...names);
    this.#longestFirst = null;
  }

  add(secret: string | undefined, placeholder = HIDDEN): void {
    const value = secret?.trim() ?? '';
    if (value.length < SHORTEST || this.#placeholders.has(value)) return;
    // It may have been typed as it stands in a URL.
    const forms = [value, decoded(value), decoded(value.replaceAll('+', ' '))];
    for (const form of forms) if (form.length >= SHORTEST) this.#placeholders.set(form, placeholder);
    this.#longestFirst = null;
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
    else this.#addUrlPasswords(value);
  }

  /** For the output of a command, which can print any variable and not only those that the config names. */
  addFromEnvironment(env: Record<string, string | undefined>): void {
    for (const [name, value = ''] of Object.entries(env)) {
      if (isSecretName(name) && value.length >= SHORTEST_VARIABLE && !value.startsWith('/'))
        this.add(value, `\${${name}}`);
      this.#addUrlPasswords(value);
    }
  }

  /** So that they are also hidden where they appear without their URL. */
  #addUrlPasswords(text: string): void {
    // In postgres://postgres:postgres@db, the password is a word that the record needs elsewhere.
    for (const [, , user, password] of text.matchAll(URL_LOGIN)) if (password !== user) this.add(password);
    for (const [, , password] of text.matchAll(PASSWORD_PARAMETER)) this.add(password);
  }

  addFromUrl({ username, password, search }: URL): void {
    this.add(password || username);
    if (password) this.add(Buffer.from(`${decoded(username)}:${decoded(password)}`).toString('base64'));
    for (const [, name = '', value] of search.matchAll(/[?&]([^&=]*)=([^&]*)/g))
      if (isSecretName(decoded(name))) this.add(value);
  }

  hide(text: string): string {
    this.#longestFirst ??= [...this.#placeholders]
      .filter(([secret]) => !this.#public.some((name) => name.includes(secret)))
      .sort(([a], [b]) => b.length - a.length)
      .flatMap(([secret, placeholder]) =>
        spellingsOf(secret).map((one): [string | RegExp, string] => [one, placeholder]),
      );
    let result = text;
    for (const [spelling, placeholder] of this.#longestFirst) result = result.replaceAll(spelling, () => placeholder);
    for (const pattern of this.#patterns) result = result.replace(pattern, HIDDEN);
    return hideByShape(result);
  }

  /** A copy with `hide`, and then `finish`, applied to every text in it. */
  hideIn<Value>(value: Value, finish: (text: string, key: string) => string = (text) => text, key = ''): Value {
    if (typeof value === 'string')
      return (
        OWN_WORDS.has(key) || (key === 'answer' && /^[a-z_]+$/.test(value)) ? value : finish(this.hide(value), key)
      ) as Value;
    if (Array.isArray(value)) return value.map((item) => this.hideIn(item, finish, key)) as Value;
    if (!isTree(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [name, this.hideIn(item, finish, name)]),
    ) as Value;
  }
}

/** A URL's user and password as an Authorization header, if it has them. */
export function basicAuthOf({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(`${decoded(username)}:${decoded(password)}`).toString('base64')}` };
}
