// JSON lines. There is no standard for their names, so those of common nginx formats, Caddy and Traefik are tried.
import { jsonOf } from '../net/answers.js';
import type { LabelNames } from '../traffic/config.js';
import { parseStamp } from './combined.js';
import type { AccessLogConfig } from './config.js';
import type { Line } from './line.js';

type Entry = Record<string, unknown>;
type Getter = (entry: Entry) => unknown;

const UNIT_MS = { s: 1000, ms: 1, us: 1e-3, ns: 1e-6 };
const USUAL = {
  time: ['msec', 'ts', 'time_iso8601', 'time', 'timestamp', '@timestamp', 'time_local', 'StartUTC'],
  status: ['status', 'DownstreamStatus', 'status_code', 'statusCode', 'response_code', 'res.statusCode'],
  path: ['request_uri', 'request.uri', 'RequestPath', 'uri', 'path', 'url', 'req.url', 'request'],
  agent: [
    'http_user_agent',
    'ua',
    'user_agent',
    'userAgent',
    'agent',
    'request_User-Agent',
    'request.headers.User-Agent',
    'req.headers.user-agent',
  ],
  upstreamStatus: ['upstream_status', 'OriginStatus'],
  cache: ['upstream_cache_status', 'cache', 'cache_status'],
  release: ['release', 'upstream_http_x_release', 'resp_headers.X-Release', 'origin_X-Release', 'downstream_X-Release'],
};
const USUAL_DURATIONS = {
  request_time: 's',
  duration: 's',
  Duration: 'ns',
  duration_ms: 'ms',
  responseTime: 'ms',
} as const;

function getterOf(name: string): Getter {
  const keys = name.split('.');
  if (keys.length === 1) return (entry) => entry[name];
  return (entry) =>
    entry[name] ?? keys.reduce<unknown>((value, key) => (value as Entry | null | undefined)?.[key], entry);
}

/** The first of the fields that the entry has, as text. Caddy wraps each header in a list. */
function firstOf(names: string[]): (entry: Entry) => string | undefined {
  const getters = names.map(getterOf);
  return (entry) => {
    for (const get of getters) {
      const value = get(entry);
      if (typeof value === 'string') return value;
      if (typeof value === 'number') return String(value);
      if (Array.isArray(value) && value.every((item) => typeof item !== 'object')) return value.join(', ');
    }
    return undefined;
  };
}

/** A number is seconds since the epoch, or a thousandth, millionth or billionth of that. */
function timeOf(text: string): number {
  let ms = Number(text || Number.NaN) * 1000;
  if (!Number.isFinite(ms)) return parseStamp(text);
  while (ms > 1e14) ms /= 1000;
  return ms;
}

/** The parser gives null for a line that it cannot read, and 'foreign' for another service's. */
export function jsonParser(
  { fields, durationUnit = 's', match }: AccessLogConfig,
  labels: LabelNames,
): (text: string) => Line | 'foreign' | null {
  const named = { ...labels, ...fields };
  const field = (key: keyof typeof USUAL): ReturnType<typeof firstOf> => {
    const name = named[key];
    return firstOf(name === undefined ? USUAL[key] : name === false ? [] : [name]);
  };
  const read = {
    time: field('time'),
    status: field('status'),
    path: field('path'),
    agent: field('agent'),
    upstream: field('upstreamStatus'),
    cache: field('cache'),
    release: field('release'),
  };
  const units =
    fields.duration === undefined
      ? USUAL_DURATIONS
      : fields.duration === false
        ? {}
        : { [fields.duration]: durationUnit };
  const durations = Object.entries(units).map(([name, unit]) => ({ get: getterOf(name), ms: UNIT_MS[unit] }));
  const filters = Object.entries(match).map(([name, wanted]) => ({ get: firstOf([name]), wanted }));

  return (text) => {
    const entry = jsonOf(text) as Entry | undefined;
    if (!entry) return null;
    const [at, status, path] = [
      timeOf(read.time(entry) ?? ''),
      Number(read.status(entry) || Number.NaN),
      read.path(entry),
    ];
    if (Number.isNaN(at) || !Number.isInteger(status) || path === undefined) return null;
    if (filters.some(({ get, wanted }) => get(entry) !== wanted)) return 'foreign';
    const timed = durations.find(({ get }) => get(entry) !== undefined);
    const release = read.release(entry);
    // Traefik retries only a request that could not reach the app.
    const retried = Number(entry.RetryAttempts) > 0 ? '502, ' : '';
    const upstream = read.upstream(entry);
    return {
      at,
      status,
      target: path.startsWith('/') ? path : (/^[A-Z]+ (\S+)/.exec(path)?.[1] ?? path),
      agent: read.agent(entry),
      durationMs: timed && Number(timed.get(entry)) * timed.ms,
      upstream: retried ? retried + (upstream ?? status) : upstream,
      cache: read.cache(entry),
      release: release && release !== '-' ? release : undefined,
    };
  };
}
