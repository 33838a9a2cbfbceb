// What can still be told about a line that cannot be parsed.
import { escapeRegExp } from '../../core/glob.js';
import { isTree, jsonOf } from '../../kit/json.js';
import type { FieldNames } from './formats/json.js';
import { parseTime } from './time.js';

const TRIES = String.raw`(?:(?:\d{3}|-)(?:,| :) ?)*`;
const METHOD = '(?:GET|HEAD|POST|PUT|PATCH|DELETE)';
const TEXT_5XX = [
  // The common format and all that extend it.
  /HTTP\/[\d.]+\\?" +5\d\d\b|\\?" 5\d\d (?:\d+|-|[A-Z,]+)(?:\s|$)/,
  // HAProxy's timers, and then its status.
  /\d\/[+-]?\d+\/[+-]?\d+ 5\d\d(?:\s|$)/,
  // Rails.
  /\bCompleted 5\d\d\b/,
  new RegExp(String.raw`\b${METHOD} /\S* (?:HTTP/[\d.]+ )?5\d\d\b`),
];
const GRPC_FAILURE = /grpc.?status\w*\\?"?\s*[:=]\s*\\?"?(?:2|4|1[2-5]|Unknown|Internal|Unavailable|Deadline)\b/i;
const NAMES_A_REQUEST = /\b(?:request_?uri|uri|path|RequestPath|request|url)\\?"?\s*[:=]\s*\\?"?(?:[A-Z]+ )?\//i;
const ANY_TIME =
  /\d\d\/\w{3}\/\d{4}:\d\d:\d\d:\d\d(?:\.\d+)? [+-]\d{4}|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)|(?<="(?:msec|ts|time|timestamp)": ?"?)\d{10}[\d.]*(?=[",}])/;

/** Tells a failed request's line from the other output of an app, which may well mention a status. */
export function failureTest({ fields }: FieldNames): (text: string) => boolean {
  const own = [fields.status, fields.upstreamStatus].flatMap((name) => (name ? (name.split('.').at(-1) ?? []) : []));
  const names = ['status', 'status_?code', 'response_code', ...own.map(escapeRegExp)].join('|');
  const named5xx = new RegExp(String.raw`(?:${names})\\?["']?\s*[:=]\s*\\?["']?${TRIES}5\d\d\b`, 'i');
  return (text) => {
    const entry = text.startsWith('{') ? jsonOf(text) : undefined;
    const hasFailure = named5xx.test(text) || GRPC_FAILURE.test(text);
    if (isTree(entry)) return hasFailure && (NAMES_A_REQUEST.test(text) || !('msg' in entry || 'message' in entry));
    const isBrokenJson = /^\s*\{|\}\s*$|":/.test(text) && !/^\s+\S+: /.test(text);
    return (hasFailure && (isBrokenJson || NAMES_A_REQUEST.test(text))) || TEXT_5XX.some((sign) => sign.test(text));
  };
}

/** The first time with a zone in the text, or NaN. */
export const timeIn = (text: string): number => parseTime(ANY_TIME.exec(text)?.[0]);
