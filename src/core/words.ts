// How numbers and times are written for people.
import { DateTime } from 'luxon';

export const number = (value: number): string => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');

export const plural = (count: number, one: string, many = `${one}s`): string =>
  `${number(count)} ${Math.round(count) === 1 ? one : many}`;

export const percent = (share: number): string => `${Number((share * 100).toPrecision(3))}%`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 10_000) return `${Number((ms / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 600) return `${Math.floor(seconds / 60)}m${seconds % 60 ? ` ${seconds % 60}s` : ''}`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes}m`;
  if (minutes >= 2880) return `${Math.round(minutes / 1440)}d`;
  return `${Math.floor(minutes / 60)}h${minutes % 60 ? ` ${minutes % 60}m` : ''}`;
}

/** With a fixed locale, luxon does not load the system's, which takes 20 ms. */
export const iso = (ms: number): string =>
  DateTime.fromMillis(Math.floor(ms), { zone: 'utc', locale: 'en-US' }).toISO({ suppressMilliseconds: true }) ?? '';

/** The time of day in UTC, as in 14:02:11. */
export const clockTime = (ms: number): string => iso(ms).slice(11, 19);

export const bytes = (count: number): string =>
  count < 1000
    ? plural(Math.round(count), 'byte')
    : `${Number((count / (count < 1e6 ? 1e3 : 1e6)).toPrecision(2))} ${count < 1e6 ? 'kB' : 'MB'}`;

export function list(items: readonly string[], most = 3): string {
  const rest = items.length - most;
  return items.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export const clip = (text: string, most: number): string => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** One word of a POSIX shell command. */
export const quote = (text: string): string =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
