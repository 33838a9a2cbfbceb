// What an answer to a probe is: the expected one, a wrong one, one that says that the app is down, or another release's.

import { query } from 'jsonpath-rfc9535';
import type { ReadingOf } from '../core/observations.js';
import { answersAs } from '../core/releases.js';
import { isTree, jsonOf, type Tree } from '../kit/json.js';
import { excerpt } from '../kit/net/answers.js';
import type { Answer } from '../kit/net/request.js';
import { Gap } from '../kit/source.js';
import type { ProbeConfig, RequestConfig } from './config.js';

const DOWN_WORDS =
  'down|out.of.service|unhealthy|error|fail|failed|failing|failure|critical|fatal|dead|ko|nok|red|false|offline|maintenance|' +
  'shutting.down|starting|unready|(?:service.)?unavailable|not.?(?:ok|ready|healthy|serving|alive)';
const DOWN = new RegExp(`^(?:${DOWN_WORDS})$`, 'i');
const LABEL = '(?:(?:status|health|state)\\s*[:=]\\s*)?';
const DOWN_TEXT = new RegExp(`^${LABEL}(?:${DOWN_WORDS})(?:[.!]?$|:| - )`, 'i');
const STARTS_DOWN = new RegExp(`^${LABEL}(?:${DOWN_WORDS})(?![\\w=-])(?! (?:count|rate))|^\\w+ check failed`, 'i');
const HEALTH_PATH = /health|(^|[/_.-])(live|ready|alive|status|ping|up|hc|heartbeat|liveness|readiness)z?($|[/_.-])/i;

/** The fields that hold the verdict, in lower case and without `_` or `-`. The second group counts only without the first. */
const VERDICT_FIELDS = [
  ['status', 'healthy', 'ishealthy', 'ok', 'overallstatus', 'healthstatus'],
  ['health', 'state', 'overall', 'outcome', 'result', 'up', 'alive', 'live', 'ready', 'success'],
];
const LONGEST_VERDICT_CHARS = 2000;

export const isHealthPage = ({ pathname }: URL): boolean => HEALTH_PATH.test(pathname);

const fieldName = (name: string): string => name.toLowerCase().replace(/[_-]/g, '');

function downField(document: Tree): string | undefined {
  const fields = Object.entries(document).filter(([, value]) => ['string', 'boolean'].includes(typeof value));
  const verdicts = VERDICT_FIELDS.map((names) => fields.filter(([name]) => names.includes(fieldName(name)))).find(
    (found) => found.length > 0,
  );
  const down = verdicts?.find(([, value]) => DOWN.test(String(value).trim()));
  return down && `${down[0]}: ${down[1]}`;
}

/** The words in which the body says that the app is down, if it does. Only its overall verdict counts: a part may be optional. */
function downVerdictOf(text: string, url: URL): string | undefined {
  // JSON that was cut at the size limit still starts with its verdict.
  const data = jsonOf(text) ?? jsonOf(`${/^\s*\{\s*"\w+"\s*:\s*(?:"\w+"|false)/.exec(text)?.[0]}}`);
  // Outside a health page, an object with an id is a record, such as an order whose status is "failed".
  if (isTree(data)) return isHealthPage(url) || !Object.keys(data).some(isId) ? downField(data) : undefined;
  const isMarkup = /^\s*</.test(text);
  if (isMarkup && text.length > LONGEST_VERDICT_CHARS) return undefined;
  const start = (typeof data === 'string' ? data : text).slice(0, LONGEST_VERDICT_CHARS);
  const words = (isMarkup ? start.replace(/<head\b.*<\/head>|<[^>]*>/gis, ' ') : start).trim();
  const [line = ''] = words.split(/\r?\n/);
  return (isHealthPage(url) && !isMarkup ? STARTS_DOWN : DOWN_TEXT).test(isMarkup ? words : line) ? line : undefined;
}

const isId = (name: string): boolean => /^(_?id|uuid)$/i.test(name);

type Seen = ReadingOf<'probe'>;

const CACHE_HEADERS = [
  'x-cache',
  'x-cache-status',
  'cf-cache-status',
  'x-vercel-cache',
  'x-proxy-cache',
  'cache-status',
];
const LOGIN_PATH =
  /(^|[/_.-])(log-?in|log_in|log-?on|sign-?in|sign_in|sso|saml2?|oauth2?|oidc|auth|authorize|authenticate)($|[/_.-])/i;

export const isLoginUrl = (url: URL): boolean => LOGIN_PATH.test(url.pathname);
export const isLoginPage = ({ text }: Answer): boolean => /type=["']?password/i.test(text);

export const hasExpectedStatus = ({ status: wanted }: RequestConfig, status: number): boolean =>
  wanted ? wanted.includes(status) : status >= 200 && status < 300;

/** Nobody can see whether a page, or text copied from one, has a non-breaking space. */
const plainSpaces = (text: string): string => text.replace(/[\u00a0\u202f]/g, ' ');

/** Whether `wanted` may be in a body that is not UTF-8 although it was not found. ASCII reads the same in all but UTF-16. */
export const mayHide = (text: string, wanted: string): boolean =>
  text.includes('\0') || (text.includes('\ufffd') && /\P{ASCII}/u.test(wanted));

const TELLING_FIELDS = new Set([
  ...VERDICT_FIELDS.flat(),
  'error',
  'errors',
  'message',
  'code',
  'statuscode',
  'type',
  'title',
  'detail',
  'reason',
  'version',
  'release',
]);
const MOST_FIELDS = 12;

/** The fields that say what went wrong keep their values, and the others only their names. */
function outlineOf(data: unknown, isTelling: boolean, depth = 0): unknown {
  if (typeof data === 'boolean' || data === null) return data;
  if (typeof data !== 'object') return isTelling ? data : '…';
  if (depth > 2 || (depth > 0 && !isTelling)) return '…';
  if (Array.isArray(data)) return data.slice(0, 1).map((item) => outlineOf(item, isTelling, depth + 1));
  const fields = Object.entries(data).slice(0, MOST_FIELDS);
  return Object.fromEntries(
    fields.map(([name, value]) => [name, outlineOf(value, TELLING_FIELDS.has(fieldName(name)), depth + 1)]),
  );
}

/** As little of a body as tells what kind of answer it is: the outline of JSON, a page's title, or the first line. */
function gistOf(text: string): string {
  const start = text.trimStart().slice(0, LONGEST_VERDICT_CHARS);
  if (start.startsWith('<')) {
    const title = /<(title|h1)\b[^<>]*>([^<]+)/i.exec(start);
    return title ? `<${title[1]}>${excerpt(title[2] ?? '')}</${title[1]}>` : '<…>';
  }
  if (!/^(?:\{|\[\s*[[{"])/.test(start)) return excerpt(start.split('\n', 1)[0] ?? '');
  const data = jsonOf(text);
  return data === undefined ? `${start[0]}…` : excerpt(JSON.stringify(outlineOf(data, false)));
}

/** What is wrong with the status or the body, or null. */
export function mismatch(request: RequestConfig, answer: Answer): string | null {
  if (!hasExpectedStatus(request, answer.status)) {
    const body = gistOf(answer.text);
    return `answered ${answer.status}, not ${request.status?.join(' or ') ?? '2xx'}${body && !body.startsWith('<') ? `: ${body}` : ''}`;
  }
  if (request.contains === undefined || plainSpaces(answer.text).includes(plainSpaces(request.contains))) return null;
  if (answer.truncated) throw tooLarge();
  if (mayHide(answer.text, request.contains))
    throw new Gap('unreadable', `the body is not UTF-8, so "${request.contains}" cannot be looked for in it`, {
      next: 'Serve the page as UTF-8, or keep `contains` to ASCII.',
    });
  return `answered without "${request.contains}": ${gistOf(answer.text) || 'the body is empty'}`;
}

/** What is wrong with a body that says that the app is down, or null. */
export function saysDown({ url, contains }: RequestConfig, { status, text }: Answer): string | null {
  // The body of an expected 401 or 404 is about the request, not about the app.
  const verdict = status >= 400 && status < 500 ? undefined : downVerdictOf(text, new URL(url));
  const isAskedFor =
    contains !== undefined && [contains, `{${contains}}`].some((one) => downVerdictOf(one, new URL(url)));
  return verdict && !isAskedFor ? `answered ${status}, but says that it is down: ${excerpt(verdict)}` : null;
}

const tooLarge = (): Gap =>
  new Gap('too_large', 'the body is over the limit of 1 MB, and what the probe looks for is not in the first', {
    next: 'Probe a smaller page.',
  });

function cacheOf({ header }: Answer): Seen['cache'] {
  const marks = CACHE_HEADERS.map((name) => header(name) ?? '').join(' ');
  const ageSeconds = Number.parseInt(header('age') ?? '', 10);
  // A stale copy is what a cache serves while the origin fails, however young it is.
  if (/stale|updating/i.test(marks)) return { ageMs: null };
  if (ageSeconds > 0) return { ageMs: ageSeconds * 1000 };
  return /(?<![a-z])hit\b/i.test(marks) ? { ageMs: ageSeconds === 0 ? 0 : null } : undefined;
}

const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;

function firstAt(text: string, path: string): unknown {
  const data = jsonOf(text) as Parameters<typeof query>[0] | undefined;
  return data === undefined ? undefined : query(data, path)[0];
}

export function releaseIn(
  answer: Answer,
  { header, json = '$' }: NonNullable<ProbeConfig['release']>,
): string | undefined {
  // The app and its proxy may both set the header.
  if (header !== undefined)
    return (
      [
        ...new Set(
          answer
            .header(header)
            ?.trim()
            .split(/\s*,\s*/),
        ),
      ].join(',') || undefined
    );
  if (answer.truncated) throw tooLarge();
  const found = firstAt(answer.text, json);
  if (typeof found !== 'number') return typeof found === 'string' ? found.trim() || undefined : undefined;
  // As a number, the version 1.10 would read 1.1.
  const quoted = answer.text.replace(JSON_STRING_OR_NUMBER, (token, digits) => (digits ? `"${digits}"` : token));
  return String(firstAt(quoted, json) ?? found);
}

export const isOtherRelease = (probe: ProbeConfig, release: string, reported: string): boolean =>
  probe.release?.equals === undefined ? !answersAs(release, reported) : reported !== probe.release.equals;

export function readAnswer(probe: ProbeConfig, release: string, answer: Answer): Seen {
  const reported = probe.release && releaseIn(answer, probe.release);
  const base = { kind: 'probe', status: answer.status, release: reported, cache: cacheOf(answer) } as const;
  const wanted = probe.release?.equals;
  const problem = mismatch(probe, answer) ?? saysDown(probe, answer);
  if (reported !== undefined && isOtherRelease(probe, release, reported)) {
    return {
      ...base,
      answer: 'other_release',
      detail: `answered as ${reported}, not ${wanted ?? release}`,
      alsoWrong: problem ?? undefined,
    };
  }

  if (problem) return { ...base, answer: 'wrong', detail: problem };
  if (probe.release && reported === undefined) {
    const place = probe.release.header ? `the header ${probe.release.header}` : probe.release.json;
    return { ...base, answer: 'no_release', detail: `answered with no release in ${place}` };
  }
  return { ...base, answer: 'expected', detail: `answered ${answer.status}` };
}

/** What is wrong with an answer, apart from its release: before a deploy, any release may be running. */
export const faultOf = ({ answer, detail, alsoWrong }: Seen): string | undefined =>
  answer === 'expected' || answer === 'other_release' ? alsoWrong : detail;
