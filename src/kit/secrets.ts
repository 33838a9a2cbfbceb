// Every text that leaves prodproof, or is stored, goes through `Secrets.hide` first.
import { isTree } from './json.js';

const HIDDEN = '[redacted]';
/** Hiding anything shorter would shred ordinary words. */
const SHORTEST = 4;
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

function decoded(text: string): string {
  return new URLSearchParams(`=${text.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('') ?? text;
}

export class Secrets {
  #placeholders = new Map<string, string>();
  #longestFirst: [secret: string, placeholder: string][] | null = null;
  #public: string[] = [];

  /** Names that the record has to show, even where a header carries them too. */
  allow(...names: string[]): void {
    this.#public.push(...names);
    this.#longestFirst = null;
  }

  add(secret: string | undefined, placeholder = HIDDEN): void {
    const value = secret?.trim() ?? '';
    if (value.length < SHORTEST || this.#placeholders.has(value)) return;
    const forms = [
      value,
      encodeURIComponent(value),
      JSON.stringify(value).slice(1, -1),
      new URL(`http://x/?${value}`).search.slice(1),
    ];
    for (const form of forms) if (form.length >= SHORTEST) this.#placeholders.set(form, placeholder);
    this.#longestFirst = null;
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
  }

  addFromUrl({ username, password, searchParams }: URL): void {
    this.add(password || username);
    this.add(decoded(password));
    if (password) this.add(Buffer.from(`${decoded(username)}:${decoded(password)}`).toString('base64'));
    for (const [name, value] of searchParams) if (isSecretName(name)) this.add(value);
  }

  hide(text: string): string {
    this.#longestFirst ??= [...this.#placeholders]
      .filter(([secret]) => !this.#public.some((name) => name.includes(secret)))
      .sort(([a], [b]) => b.length - a.length);
    let result = text;
    for (const [secret, placeholder] of this.#longestFirst) result = result.replaceAll(secret, () => placeholder);
    if (!result.includes('sntry') && !result.includes('://')) return result;
    return result.replace(/sntry[a-z]_[\w+/=]+/g, HIDDEN).replace(/(https?:\/\/)[^\s/@'"]{1,500}@/gi, `$1${HIDDEN}@`);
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
