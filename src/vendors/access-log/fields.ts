// The fields of a JSON line, and the `name=value` pairs after a text line: their usual names, and how to get them.
import type { Tree } from '../../kit/json.js';

export const USUAL_NAMES = {
  time: ['msec', 'ts', 'time_iso8601', 'time', 'timestamp', '@timestamp', 'time_local', 'StartUTC', 'start_time'],
  status: ['status', 'DownstreamStatus', 'status_code', 'statusCode', 'response_code', 'res.statusCode'],
  method: ['method', 'request_method', 'RequestMethod', 'http_method', 'request.method', 'req.method'],
  bytes: [
    'body_bytes_sent',
    'bytes',
    'bytes_sent',
    'size',
    'DownstreamContentSize',
    'response_bytes',
    'response_size',
    'resp_content_length',
    'res.headers.content-length',
  ],
  path: [
    'request_uri',
    'request.uri',
    'RequestPath',
    'uri',
    'path',
    'url',
    'req.url',
    'x-envoy-origin-path',
    'request',
  ],
  agent: [
    'http_user_agent',
    'ua',
    'user_agent',
    'user-agent',
    'userAgent',
    'agent',
    'request_User-Agent',
    'request.headers.User-Agent',
    'req.headers.user-agent',
  ],
  upstreamStatus: ['upstream_status', 'OriginStatus'],
  cache: ['upstream_cache_status', 'cache', 'cache_status'],
  release: [
    'release',
    'upstream_http_x_release',
    'resp_headers.X-Release',
    'origin_X-Release',
    'downstream_X-Release',
    'resp_x_release',
  ],
  grpcStatus: [
    'grpc_status',
    'grpc-status',
    'grpcStatus',
    'grpc_status_number',
    'grpc_response_status',
    'grpc_code',
    'upstream_trailer_grpc_status',
    'upstream_http_grpc_status',
    'sent_trailer_grpc_status',
    'sent_http_grpc_status',
    'resp_headers.Grpc-Status',
    'resp_headers.Trailer:Grpc-Status',
    'origin_Grpc-Status',
    'downstream_Grpc-Status',
  ],
};

/** Durations whose names give their units away. */
export const DURATION_UNITS: Record<string, string> = {
  request_time: 's',
  duration_seconds: 's',
  duration_ms: 'ms',
  durationMs: 'ms',
  response_time_ms: 'ms',
  latency_ms: 'ms',
  responseTime: 'ms',
  duration_us: 'us',
  duration_ns: 'ns',
};

/** Durations that each program gives in a unit of its own choice. */
export const DURATIONS_WITHOUT_UNIT = ['duration', 'Duration', 'dur', 'latency', 'elapsed', 'took', 'response_time'];

export type Scalar = string | number | undefined;

/** Caddy wraps each header in a list. */
function scalarOf(value: unknown): Scalar {
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (typeof value === 'boolean') return String(value);
  return Array.isArray(value) && value.every((item) => typeof item !== 'object') ? value.join(', ') : undefined;
}

/** A dot in `name` goes into an object, unless a field has that very name. */
export function rawGetterOf(name: string): (values: Tree) => unknown {
  const keys = name.split('.');
  return (values) =>
    values[name] ?? keys.reduce<unknown>((value, key) => (value as Tree | null | undefined)?.[key], values);
}

export function getterOf(name: string): (values: Tree) => Scalar {
  if (!name.includes('.')) return (values) => scalarOf(values[name]);
  const get = rawGetterOf(name);
  return (values) => scalarOf(get(values));
}

/** The name of the first field, down to a few levels, that passes `test`. */
export function findField(values: Tree, test: (key: string, value: string) => boolean, depth = 4): string | undefined {
  for (const [key, value] of Object.entries(values)) {
    const scalar = scalarOf(value);
    if (scalar !== undefined && test(key, String(scalar))) return key;
    const inner = scalar === undefined && value && depth > 1 && findField(value as Tree, test, depth - 1);
    if (inner) return `${key}.${inner}`;
  }
  return undefined;
}
