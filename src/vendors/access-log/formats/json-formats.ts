// The JSON formats that are known by their fields, and what each says beyond the usual names.
import { isTree, type Tree } from '../../../kit/json.js';
import { given, type Line } from '../line.js';
import { addFlags } from './envoy.js';
import { isHealthController } from './rails.js';

export interface JsonFormat {
  name: string;
  /** A line is of this format if it has all the fields of one of these lists. */
  signs: string[][];
  /** Its duration's field and unit. */
  duration?: [field: string, unit: string];
  /** Its users cannot rename its fields, so a user agent is nowhere else. */
  hasFixedNames?: boolean;
  refine?(line: Line, entry: Tree): void;
}

const textOf = (value: unknown): string | undefined => (typeof value === 'string' ? given(value) : undefined);
const treeOf = (value: unknown): Tree => (isTree(value) ? value : {});

/** No round trip to an upstream is faster. */
const CADDY_OWN_ANSWER_MS = 0.1;

function refineCaddy(line: Line, entry: Tree): void {
  line.host = textOf(treeOf(entry.request).host);
  // Caddy names no upstream. Its own answers have none of an upstream's headers, and take no time.
  const headers = entry.resp_headers;
  if (!isTree(headers) || headers.Date || headers.Via || headers['Content-Length'] || headers.Etag) return;
  const type = headers['Content-Type'];
  line.byProxy = (Array.isArray(type) && type.length === 0) || (line.durationMs ?? Infinity) < CADDY_OWN_ANSWER_MS;
}

function refineTraefik(line: Line, entry: Tree): void {
  const [service, router] = [textOf(entry.ServiceName), textOf(entry.RouterName)];
  line.backend = service ?? router;
  line.host = textOf(entry.RequestHost);
  line.address = textOf(entry.ServiceAddr) ?? textOf(entry.ServiceURL);
  const hasOrigin = entry.OriginStatus !== 0;
  // Version 2 gives an OriginStatus for its own redirects and 404s too.
  const isOwn = !hasOrigin || (line.status >= 300 && 'entryPointName' in entry);
  line.byProxy = line.backend?.endsWith('@internal') || (!service && !line.address && isOwn);
  if (line.address && !hasOrigin && line.status < 500 && line.status !== 101)
    line.unclear = 'an answer that Traefik could not pass on whole';
  // Traefik retries only a request that could not reach the app.
  if (Number(entry.RetryAttempts) > 0) line.upstreamStatus = `502, ${line.upstreamStatus ?? line.status}`;
}

function refineEnvoy(line: Line, entry: Tree): void {
  // Envoy Gateway has a cluster for each rule of a route.
  line.backend = textOf(entry.upstream_cluster)?.replace(/\/rule\/\d+$/, '');
  line.host = textOf(entry.authority ?? entry[':authority']);
  line.address = textOf(entry.upstream_host);
  line.byProxy = ('upstream_host' in entry && !line.address) || entry.response_code_details === 'direct_response';
  if (/^(?:in|out)bound\|/.test(line.backend ?? '')) line.format = 'Istio JSON';
  addFlags(line, textOf(entry.response_flags));
}

function refineKamal(line: Line, entry: Tree): void {
  line.backend = textOf(entry.service);
  line.host = textOf(entry.host);
  line.address = textOf(entry.target);
  line.byProxy = !line.address;
  if (textOf(entry.query)) line.target += `?${entry.query}`;
}

function refineNginx(line: Line, entry: Tree): void {
  const backend = textOf(entry.proxy_upstream_name);
  if (backend === 'upstream-default-backend') line.byProxy = true;
  else line.backend = backend;
  line.host = textOf(entry.http_host ?? entry.vhost ?? entry.host ?? entry.server_name);
  const address = entry.upstream_addr ?? entry.upstream_address;
  line.address = textOf(address);
  const sign = address ?? entry.upstream_response_time;
  if (sign === '' || sign === '-') line.byProxy = true;
  if (entry.limit_req_status === 'REJECTED' || entry.limit_conn_status === 'REJECTED') line.irrelevant = true;
}

function refineLinkerd(line: Line, entry: Tree): void {
  line.ownLog = true;
  line.host = textOf(entry.host);
}

function refinePino(line: Line, entry: Tree): void {
  line.ownLog = true;
  line.host = textOf(treeOf(treeOf(entry.req).headers).host);
  line.hungUp = entry.msg === 'request aborted' && line.status < 500;
}

function refineLograge(line: Line, entry: Tree): void {
  line.ownLog = true;
  line.irrelevant = isHealthController(String(entry.controller));
}

const NGINX_VARIABLES = [
  'msec',
  'time_iso8601',
  'time_local',
  'request_time',
  'request_uri',
  'http_user_agent',
  'upstream_status',
  'upstream_addr',
  'proxy_upstream_name',
];

export const JSON_FORMATS: JsonFormat[] = [
  {
    name: 'Traefik JSON',
    signs: [['DownstreamStatus']],
    duration: ['Duration', 'ns'],
    hasFixedNames: true,
    refine: refineTraefik,
  },
  {
    name: 'Envoy JSON',
    signs: [['response_flags'], ['response_code', 'upstream_host'], ['response_code', 'upstream_cluster']],
    duration: ['duration', 'ms'],
    refine: refineEnvoy,
  },
  {
    name: 'Linkerd JSON',
    signs: [['client.addr', 'total_ns']],
    duration: ['total_ns', 'ns'],
    hasFixedNames: true,
    refine: refineLinkerd,
  },
  {
    name: 'kamal-proxy',
    signs: [['msg', 'service', 'target', 'path', 'duration']],
    duration: ['duration', 'ns'],
    hasFixedNames: true,
    refine: refineKamal,
  },
  {
    name: 'Caddy',
    signs: [
      ['request', 'resp_headers'],
      ['ts', 'request.uri'],
    ],
    duration: ['duration', 's'],
    hasFixedNames: true,
    refine: refineCaddy,
  },
  { name: 'pino-http', signs: [['req', 'res']], refine: refinePino },
  { name: 'Lograge', signs: [['controller', 'action', 'format']], duration: ['duration', 'ms'], refine: refineLograge },
  { name: 'nginx JSON', signs: NGINX_VARIABLES.map((name) => [name]), refine: refineNginx },
];

/** Any other JSON, read by the usual names and those in the config. */
export const OTHER_JSON: JsonFormat = { name: 'JSON', signs: [] };
