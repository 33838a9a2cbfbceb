// The scalar types of the config. A file's scalars all arrive as the text that was typed, so `1.10` stays "1.10".
import { DateTime, Duration } from 'luxon';
import { z } from 'zod';

const scalar = z.union([z.string(), z.number()], { error: 'must be a single value' });

/** `parse` throws the reason for a refusal. */
export function parsed<Value>(parse: (text: string) => Value): z.ZodType<Value, string | number> {
  return scalar.transform((input, context) => {
    try {
      return parse(String(input).trim());
    } catch (error) {
      context.addIssue({ code: 'custom', message: (error as Error).message });
      return z.NEVER;
    }
  });
}

export function refuse(reason: string): never {
  throw new Error(reason);
}

export const text = parsed((value) => value || refuse('must not be empty'));

/** Text in which spaces at the ends matter. */
export const exactText = scalar.transform(String).refine((value) => value !== '', 'must not be empty');

const LONGEST_RELEASE = 200;

export const releaseName = parsed((value) => {
  if (value.length > LONGEST_RELEASE) refuse(`must be at most ${LONGEST_RELEASE} characters`);
  return /\p{Cc}/u.test(value) ? refuse('contains a control character') : value || refuse('must not be empty');
});

export const whole = (least: number, most = Number.MAX_SAFE_INTEGER): z.ZodType<number, string | number> =>
  parsed((value) => {
    const digits = /^\d{1,3}(_\d{3})+$/.test(value) ? value.replaceAll('_', '') : value;
    if (!/^-?\d+(\.0)?$/.test(digits)) refuse(`must be a whole number with no separators, not "${value}"`);
    if (Number(digits) < least) refuse(`must be at least ${least}`);
    return Number(digits) > most ? refuse(`must be at most ${most}`) : Number(digits);
  });

export const flag = z.union([z.boolean(), z.stringbool()], { error: 'must be true or false' });

const UNITS = { ms: 'milliseconds', s: 'seconds', m: 'minutes', h: 'hours', d: 'days' } as const;
const PART = /(\d+(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?) ?/gy;

export function parseDuration(value: string): number {
  if (/^[\d.]+$/.test(value)) refuse(`needs a unit, as in ${value}s or ${value}m`);
  const parts = [...value.toLowerCase().matchAll(PART)];
  if (value === '' || parts.map(([part]) => part).join('').length !== value.length) {
    refuse(`must be a duration such as 500ms, 30s, 15m or 1h30m, not "${value}"`);
  }
  const lengths = parts.map(([, amount, unit = '']) => {
    const name = UNITS[(unit === 'ms' ? unit : unit[0]) as keyof typeof UNITS];
    return Duration.fromObject({ [name]: Number(amount) }, { locale: 'en-US' }).toMillis();
  });
  return lengths.reduce((sum, ms) => sum + ms, 0);
}

const LONGEST = '24h';

export const duration = (least = '0s'): z.ZodType<number, string | number> =>
  parsed((value) => {
    const ms = parseDuration(value);
    if (ms < parseDuration(least)) refuse(`must be at least ${least}`);
    return ms > parseDuration(LONGEST) ? refuse(`must be at most ${LONGEST}`) : ms;
  });

/** A bare `1` could be 1% or all, so the sign is required. */
export const percent = (above: number): z.ZodType<number, string | number> =>
  parsed((value) => {
    const amount =
      /^(\d*\.?\d+) ?%$/.exec(value)?.[1] ?? refuse(`must be a percentage such as 1% or 99.5%, not "${value}"`);
    return Number(amount) > above && Number(amount) < 100
      ? Number(amount) / 100
      : refuse(`must be above ${above}% and below 100%`);
  });

export const httpUrl = parsed((value) =>
  URL.canParse(value) && /^https?:\/\//i.test(value)
    ? new URL(value).href
    : refuse('must be a URL that starts with https:// or http://'),
);

export const urlPath = parsed((value) => (/^[/*]/.test(value) ? value : refuse('must be a path that starts with /')));

export const headerValue = parsed((value) =>
  /^[\t\x20-\x7e\xa0-\xff]*$/.test(value) ? value : refuse('has a character that a header cannot carry'),
);

export const headers = z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is no valid header name'), headerValue);

export const caFile = text.optional().describe('A PEM file with a private CA to trust.');

/** A list, or its only item alone. */
export const listOf = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value: z.input<Item> | z.input<Item>[]) => (Array.isArray(value) ? value : [value]), z.array(item));

/** A time with its zone, seconds since the epoch, or a duration before `now`. */
export function parseTime(value: string, now: number): number {
  if (/^\d{10}(\.\d+)?$/.test(value)) return Number(value) * 1000;
  if (/^\d[\d.]* ?[a-z]/i.test(value) && !/^\d{8}T/i.test(value))
    return now - parseDuration(value.replace(/ ago$/, ''));
  const stamp = value
    .replace(/^(\d{4}-\d\d-\d\d) /, '$1T')
    .replace(/ ?UTC$/i, 'Z')
    .replace(' ', '');
  const time = DateTime.fromISO(stamp, { locale: 'en-US' });
  if (!time.isValid)
    refuse(`must be a time such as 2026-12-25T14:00:00Z, or a duration ago such as 10m, not "${value}"`);
  return /T.*(Z|[+-]\d\d(:?\d\d)?)$/i.test(stamp)
    ? time.toMillis()
    : refuse(`needs a time and its zone, as in 2026-12-25T14:00:00Z`);
}
