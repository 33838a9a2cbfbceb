// The combined and common formats, with the extras that people append to them.
import type { Line } from './line.js';

const MONTHS = 'janfebmaraprmayjunjulaugsepoctnovdec';
const STAMP = /^(\d\d)\/(\w{3})\/(\d{4}):(\d\d):(\d\d):(\d\d)(\.\d+)? ([+-])(\d\d):?(\d\d)$/;
const LINE =
  /^[^["]*\[([^\]]{20,35})\] "([^"\\]*(?:\\.[^"\\]*)*)" (\d{3})(?: \S+(?: "[^"\\]*(?:\\.[^"\\]*)*" "([^"\\]*(?:\\.[^"\\]*)*)")?|\s*$)/;
const NAMED = /(?:^|\s)(\w+)=(?:"([^"]*)"|((?:\d{3}(?:,| :) )*\S*))/g;
/** ingress-nginx ends with the upstreams' times, their statuses and a request id. */
const INGRESS_STATUSES = /\.\d{3} ((?:\d{3}(?:,| :) )*\d{3}) [0-9a-f]{32}\s*$/;

let lastStamp = { text: '', at: Number.NaN };

/** `25/Dec/2026:11:21:15 +0000`, or ISO 8601. Lines in a row mostly share one, so the last is kept. */
export function parseStamp(text: string): number {
  if (text === lastStamp.text) return lastStamp.at;
  const [, day, month = '', year, hour, minute, second, fraction = '', sign, zoneHours, zoneMinutes] =
    STAMP.exec(text) ?? [];
  const index = String(MONTHS.indexOf(month.toLowerCase()) / 3 + 1).padStart(2, '0');
  const iso = day
    ? `${year}-${index}-${day}T${hour}:${minute}:${second}${fraction}${sign}${zoneHours}:${zoneMinutes}`
    : text;
  lastStamp = { text, at: /^\d{4}-\d\d-\d\d/.test(iso) ? Date.parse(iso) : Number.NaN };
  return lastStamp.at;
}

function addExtras(line: Line, extras: string): void {
  const unquoted = extras.replace(/"[^"]*"/g, '');
  const [, seconds, ms] = /\s(?:(\d+\.\d{3})|(\d+)ms)(?:\s|$)/.exec(unquoted) ?? [];
  if (seconds ?? ms) line.durationMs = seconds ? Number(seconds) * 1000 : Number(ms);
  line.upstream = INGRESS_STATUSES.exec(unquoted)?.[1];
  for (const [, name, quoted, bare = ''] of extras.includes('=') ? extras.matchAll(NAMED) : []) {
    const value = quoted ?? bare;
    if (name === 'rt' || name === 'request_time') line.durationMs = Number(value) * 1000;
    else if (name === 'us' || name === 'upstream_status') line.upstream = value;
    else if (name === 'cs' || name === 'cache' || name === 'upstream_cache_status') line.cache = value;
    else if (name === 'release' && value && value !== '-') line.release = value;
  }
}

export function parseCombined(text: string): Line | null {
  const match = LINE.exec(text);
  const at = parseStamp(match?.[1] ?? '');
  if (!match || Number.isNaN(at)) return null;
  const request = match[2] ?? '';
  const [start, end] = [request.indexOf(' ') + 1, request.lastIndexOf(' ')];
  const line: Line = {
    at,
    status: Number(match[3]),
    target: start > 0 ? request.slice(start, end >= start ? end : undefined) : '',
    agent: match[4],
  };
  if (text.length > match[0].length + 1) addExtras(line, text.slice(match[0].length));
  return line;
}
