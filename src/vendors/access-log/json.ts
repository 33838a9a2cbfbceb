// JSON lines. There is no standard for their names, so those of common nginx formats, Caddy and Traefik are tried.
import { jsonOf } from '../../kit/json.js';
import type { LabelNames } from '../../kit/traffic/config.js';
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

/** The value of whichever of the fields the entry has. All lines of a log are alike, so the last hit is tried first. */
function firstOf(names: string[]): (entry: Entry) => string | number | undefined {
  const getters = names.map(getterOf);
  let last = getters[0];
  return (entry) => {
    let value = last && scalarOf(last(entry));
    if (value !== undefined) return value;
    for (const get of getters) {
      value = scalarOf(get(entry));
      if (value === undefined) continue;
      last = get;
      break;
    }
    return value;
  };
}

/** Caddy wraps each header in a list. */
function scalarOf(value: unknown): string | number | undefined {
  if (typeof value === 'string' || typeof value === 'number') return value;
  return Array.isArray(value) && value.every((item) => typeof item !== 'object') ? value.join(', ') : undefined;
}

/** A number is seconds since the epoch, or a thousandth, millionth or billionth of that. */
function timeOf(value: string | number | undefined): number {
  let ms = Number(value || Number.NaN) * 1000;
  if (!Number.isFinite(ms)) return parseStamp(String(value));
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
    const at = timeOf(read.time(entry));
    const status = Number(read.status(entry) || Number.NaN);
    const path = read.path(entry)?.toString();
    if (Number.isNaN(at) || !Number.isInteger(status) || path === undefined) return null;
    if (filters.some(({ get, wanted }) => String(get(entry)) !== wanted)) return 'foreign';
    const timed = durations.find(({ get }) => get(entry) !== undefined);
    const release = read.release(entry)?.toString();
    // Traefik retries only a request that could not reach the app.
    const retried = Number(entry.RetryAttempts) > 0 ? '502, ' : '';
    const upstream = read.upstream(entry)?.toString();
    return {
      at,
      status,
      target: path.startsWith('/') ? path : (/^[A-Z]+ (\S+)/.exec(path)?.[1] ?? path),
      agent: read.agent(entry)?.toString(),
      durationMs: timed && Number(timed.get(entry)) * timed.ms,
      upstream: retried ? retried + (upstream ?? status) : upstream,
      cache: read.cache(entry)?.toString(),
      release: release && release !== '-' ? release : undefined,
    };
  };
}
