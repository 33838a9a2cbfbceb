// Lines in the formats of proxies that do not run here.
export const BROWSER = 'Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0';
const ID = 'a'.repeat(32);
const iso = (at) => new Date(at).toISOString();
export const stamp = (at) =>
  new Date(at).toUTCString().replace(/^.*?(\d\d) (\w+) (\d+) (\S+) GMT/, '$1/$2/$3:$4 +0000');

const withDefaults =
  (write) =>
  (request = {}) =>
    write({
      at: Date.now(),
      method: 'GET',
      path: '/a',
      bytes: 2,
      status: 200,
      agent: BROWSER,
      ms: 250,
      backend: 'shop',
      host: 'shop.example.com',
      address: '10.1.0.7:8080',
      flags: '-',
      ...request,
    });

export const combined = withDefaults(
  (r) => `203.0.113.7 - - [${stamp(r.at)}] "${r.method} ${r.path} HTTP/1.1" ${r.status} ${r.bytes} "-" "${r.agent}"`,
);
export const proxyManager = withDefaults(
  (r) =>
    `[${stamp(r.at)}] ${r.cache ?? '-'} ${r.upstream ?? r.status} ${r.status} - ${r.method} https ${r.host} "${r.path}" [Client 203.0.113.7] [Length ${r.bytes}] [Gzip -] [Sent-to shop] "${r.agent}" "-"`,
);
export const herokuRouter = withDefaults(
  (r) =>
    `${iso(r.at)} heroku[router]: at=info method=${r.method} path="${r.path}" host=${r.host} request_id=${ID} fwd="203.0.113.7" dyno=web.1 connect=0ms service=${r.ms}ms status=${r.status} bytes=${r.bytes} protocol=https`,
);
const envoyStart = (r) => `[${iso(r.at)}] "${r.method} ${r.path} HTTP/1.1" ${r.status} ${r.flags}`;
const envoyEnd = (r) => `0 ${r.bytes} ${r.ms} 9 "203.0.113.7" "${r.agent}" "${ID}" "${r.host}" "${r.address}"`;

/** Each writes a request with a time, a status, a method, a path, a user agent, a size and a duration. */
export const FORMATS = Object.fromEntries(
  Object.entries({
    'ingress-nginx': (r) =>
      `${combined(r)} 81 ${(r.ms / 1000).toFixed(3)} [${r.backend}] [] ${r.address === '-' ? '- - - -' : `${r.address} 2 0.011 ${r.status}`} ${ID}`,
    Traefik: (r) => `${combined(r)} 7 "${r.backend}" "${r.address}" ${r.ms}ms`,
    Envoy: (r) => `${envoyStart(r)} ${envoyEnd(r)}`,
    Istio: (r) =>
      `${envoyStart(r)} via_upstream - "-" ${envoyEnd(r)} ${r.backend} 127.0.0.6:4711 10.1.0.7:8080 10.1.0.9:5050 - default`,
    HAProxy: (r) =>
      `${iso(r.at)} lb1 haproxy[811]: 203.0.113.7:51234 [${stamp(r.at).replace(' +0000', '.000')}] web~ ${r.backend}/${r.address === '-' ? '<NOSRV>' : 'a'} 0/0/1/9/${r.ms} ${r.status} ${r.bytes} - - ${r.state ?? '----'} 3/3/0/0/0 0/0 {${r.host}|${r.agent}} "${r.method} ${r.path} HTTP/1.1"`,
    'AWS load balancer': (r) =>
      `https ${iso(r.at)} app/front/0f1e2d3c 203.0.113.7:51234 ${r.address} ${r.address === '-' ? `-1 -1 -1 ${r.status} -` : `0.000 ${(r.ms / 1000).toFixed(3)} 0.000 ${r.status} ${r.status}`} 81 ${r.bytes} "${r.method} https://${r.host}:443${r.path} HTTP/1.1" "${r.agent}" TLS_AES_128_GCM_SHA256 TLSv1.3 arn:aws:elasticloadbalancing:eu-west-1:1:targetgroup/${r.backend}/4b5a "Root=1-a-b" "${r.host}" "-" 1 ${iso(r.at - r.ms)} "${r.actions ?? 'forward'}" "-" "-"`,
    'Envoy JSON': (r) =>
      JSON.stringify({
        start_time: iso(r.at),
        path: r.path,
        method: r.method,
        bytes_sent: r.bytes,
        response_code: r.status,
        response_flags: r.flags,
        duration: r.ms,
        user_agent: r.agent,
        authority: r.host,
        upstream_cluster: r.backend,
        upstream_host: r.address === '-' ? null : r.address,
        ...r.more,
      }),
    'kamal-proxy': (r) =>
      JSON.stringify({
        time: iso(r.at),
        level: 'INFO',
        msg: 'Request',
        host: r.host,
        path: r.path,
        status: r.status,
        method: r.method,
        resp_content_length: r.bytes,
        service: r.backend,
        target: r.address === '-' ? '' : r.address,
        duration: r.ms * 1e6,
        user_agent: r.agent,
        query: '',
      }),
    'nginx JSON': (r) =>
      JSON.stringify({
        msec: r.at / 1000,
        status: r.status,
        request_method: r.method,
        body_bytes_sent: String(r.bytes),
        request_uri: r.path,
        http_user_agent: r.agent,
        request_time: r.ms / 1000,
        proxy_upstream_name: r.backend,
        upstream_addr: r.address,
        ...r.more,
      }),
    'Linkerd JSON': (r) =>
      JSON.stringify({
        'client.addr': '10.1.0.9:5050',
        host: r.host,
        method: r.method,
        response_bytes: String(r.bytes),
        processing_ns: '50000',
        status: r.status,
        timestamp: iso(r.at),
        total_ns: String(r.ms * 1e6),
        uri: r.path,
        user_agent: r.agent,
      }),
    'pino-http': (r) =>
      JSON.stringify({
        level: 30,
        time: r.at,
        req: { method: r.method, url: r.path, headers: { 'user-agent': r.agent } },
        res: { statusCode: r.status, headers: { 'content-length': String(r.bytes) } },
        responseTime: r.ms,
        msg: 'request completed',
      }),
  }).map(([name, write]) => [name, withDefaults(write)]),
);

export const WRAPPERS = {
  Docker: (text, partial = false, stream = 'stdout') =>
    JSON.stringify({ log: partial ? text : `${text}\n`, stream, time: iso(Date.now()) }),
  CRI: (text, partial = false, stream = 'stdout') => `${iso(Date.now())} ${stream} ${partial ? 'P' : 'F'} ${text}`,
};
