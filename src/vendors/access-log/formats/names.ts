// The usual names of fields, in JSON lines and in the `name=value` pairs after a text line.

export const USUAL_NAMES = {
  time: ['msec', 'ts', 'time_iso8601', 'time', 'timestamp', '@timestamp', 'time_local', 'StartUTC', 'start_time'],
  status: ['status', 'DownstreamStatus', 'status_code', 'statusCode', 'response_code', 'res.statusCode'],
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
