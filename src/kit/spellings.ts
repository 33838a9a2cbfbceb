// Finds a known text however it was written: in a URL, JSON, HTML, base64 or another character set.
import { isUtf8 } from 'node:buffer';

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

/** Shorter pieces of base64 turn up by chance. */
const SHORTEST_BASE64 = 6;

/** What `text` looks like inside base64, at each of the three offsets, less the characters that its neighbours change. */
function inBase64(text: string): string[] {
  const forms = [0, 1, 2].flatMap((offset) => {
    const bytes = Buffer.from(' '.repeat(offset) + text);
    const inner = (encoded: string): string =>
      encoded.slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
    return [inner(bytes.toString('base64')), inner(bytes.toString('base64url'))];
  });
  return [...new Set([Buffer.from(text).toString('base64'), ...forms])].filter(
    ({ length }) => length >= SHORTEST_BASE64,
  );
}

export type Replacer = (text: string) => string;

/** Replaces `secret` in any spelling. Most secrets never turn up, so its pattern is only built once a part of it does. */
export function replacerOf(secret: string, placeholder: string): Replacer {
  const part = secret.split(/[^A-Za-z0-9]/).reduce((a, b) => (b.length > a.length ? b : a));
  const encoded = inBase64(secret);
  let spellings: (string | RegExp)[] | undefined;
  return (text) => {
    if (text.length < secret.length) return text;
    if (text.includes(part)) spellings ??= spellingsOf(secret);
    let result = text;
    for (const form of [...(spellings ?? []), ...encoded]) result = result.replaceAll(form, () => placeholder);
    return result;
  };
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
