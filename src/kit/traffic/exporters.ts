// The known exporters. The first that fits a series reads it, so the more particular come first.
import { firstOf, type Labels, pathAmong, RELEASE_LABELS, STATUS_LABELS } from './labels.js';

/** What is known about the counter of one library or proxy. */
export interface Exporter {
  /** As the record shows it. */
  name: string;
  /** Its usual counters, best first. */
  counters: string[];
  /** Whether a series is its. `counter` has no dots. */
  fits(counter: string, labels: Labels): boolean;
  /** The labels that may hold the HTTP status. */
  status: string[];
  /** The gRPC status, where it is not in one of the usual labels. */
  grpcStatus?(labels: Labels): string | undefined;
  /** The path, or the handler's name. Without this, it shows neither. */
  route?(labels: Labels): string | null;
  /** The labels that may hold the HTTP method, if not the usual ones. */
  method?: string[];
  /** The labels that may name the app's release, if not the usual ones. A proxy's version is not the app's. */
  release?: string[];
  /** The histogram that times the same requests, where the counter's name does not give it away. */
  histogram?(counter: string): string;
  /** Requests for the metrics page are not among those that it counts. */
  scrapedApart?: boolean;
  /** It outlives the app, so its start time says nothing about the release. */
  isProxy?: boolean;
  /** Requests that are not the app's, such as those to the proxy's own pages. */
  isForeign?(labels: Labels): boolean;
  /** An answer below 500 that the proxy may have given by itself. */
  isOwnAnswer?(status: number, labels: Labels): boolean;
  /** The client closed the connection, where no status says so. */
  hasClientLeft?(labels: Labels): boolean;
  /** Both ends of a call count it. Only `ours` is read, unless the config picks the other by this label. */
  side?: { label: string; ours: string[] };
  /** It counts for several services. The first of `labels` that is there tells them apart; the config may also pick by `others`. */
  services?: { labels: string[]; others?: string[] };
  /** A request passes several layers, and each counts it. In each `group` one is read, the first of `preferred` if it is there. */
  layers?: { label: string; group: string; preferred: string[] };
}

const PROXY = { isProxy: true, scrapedApart: true, release: [] };
const OTEL_STATUS = ['http_response_status_code', 'http_status_code'];

const named =
  (pattern: RegExp) =>
  (counter: string): boolean =>
    pattern.test(counter);

const isRedirect = (status: number): boolean => status >= 300 && status < 400 && status !== 304;

function controllerAction({ controller, action }: Labels): string | null {
  return controller ? `${controller}${action ? `#${action}` : ''}` : null;
}

/** ASP.NET writes `api/orders/{id}`. One that starts with a placeholder stays a name, as it may hold any request. */
function aspNetRoute(labels: Labels): string | null {
  const route = pathAmong(labels, ['http_route', 'endpoint', 'page']);
  return route && /^[\w-]+\//.test(route) ? `/${route}` : (route ?? controllerAction(labels));
}

function grpcMethod(labels: Labels): string | null {
  const method = firstOf(labels, ['grpc_method', 'rpc_method', 'method']);
  if (!method || method.includes('/')) return method ? method.replace(/^\/?/, '/') : null;
  return `/${firstOf(labels, ['grpc_service', 'rpc_service', 'service']) ?? ''}/${method}`;
}

const PROXIES: Exporter[] = [
  {
    ...PROXY,
    name: 'ingress-nginx',
    counters: ['nginx_ingress_controller_requests'],
    fits: named(/^nginx_ingress_controller_/),
    status: ['status'],
    route: (labels) => pathAmong(labels, ['path']),
    histogram: () => 'nginx_ingress_controller_request_duration_seconds',
    isForeign: ({ ingress = '', status }) => ingress.length <= 1 && status === '404',
    isOwnAnswer: (status) => status === 308,
    services: { labels: ['service', 'ingress'], others: ['host'] },
  },
  {
    name: 'Istio',
    counters: ['istio_requests_total'],
    fits: named(/^istio_request/),
    status: ['response_code'],
    route: (labels) => pathAmong(labels, ['request_path', 'request_url_path', 'url_path', 'request_operation']),
    release: ['destination_version', 'destination_canonical_revision', ...RELEASE_LABELS],
    histogram: () => 'istio_request_duration_milliseconds',
    scrapedApart: true,
    isOwnAnswer: (_, { response_flags: flags = '-' }) => flags !== '-' && flags !== '',
    hasClientLeft: ({ response_flags: flags }) => flags === 'DC',
    side: { label: 'reporter', ours: ['destination', 'waypoint'] },
    services: {
      labels: ['destination_canonical_service', 'destination_workload'],
      others: ['destination_service', 'destination_service_name', 'destination_app', 'app', 'pod'],
    },
  },
  {
    name: 'Linkerd',
    counters: ['response_total'],
    fits: (counter, labels) => /^(route_)?response_(total|latency_ms)/.test(counter) && 'direction' in labels,
    status: ['status_code'],
    histogram: (counter) => counter.replace(/total$/, 'latency_ms'),
    scrapedApart: true,
    isForeign: (labels) =>
      labels.route_name === 'probe' || labels.target_port === '4191' || /:4191$/.test(labels.target_addr ?? ''),
    side: { label: 'direction', ours: ['inbound'] },
    services: { labels: ['deployment'], others: ['dst_deployment', 'dst_service', 'authority', 'app', 'pod'] },
  },
  {
    ...PROXY,
    name: 'Envoy',
    counters: ['envoy_cluster_upstream_rq', 'envoy_cluster_upstream_rq_xx'],
    fits: named(/^envoy_(cluster|http)_/),
    status: ['envoy_response_code', 'envoy_response_code_class', 'response_code', 'response_code_class'],
    histogram: (counter) => counter.replace(/_rq.*/, '_rq_time'),
    isForeign: (labels) =>
      /^(admin|agent|stats|async-client|zipkin|(prometheus_stats|[sx]ds[-_]|eg-(ready|stats)).*)$/.test(
        firstOf(labels, ['envoy_cluster_name', 'cluster_name', 'envoy_http_conn_manager_prefix']) ?? '',
      ),
    isOwnAnswer: (status, labels) => 'envoy_http_conn_manager_prefix' in labels && isRedirect(status),
    services: { labels: ['envoy_cluster_name', 'cluster_name', 'envoy_http_conn_manager_prefix'] },
  },
  {
    ...PROXY,
    name: 'Traefik',
    counters: ['traefik_service_requests_total'],
    fits: named(/^traefik_(service|router|entrypoint)_/),
    status: ['code'],
    // Traefik also writes 2, UNKNOWN, when it did not see the status.
    grpcStatus: ({ protocol, code = '' }) =>
      protocol?.startsWith('grpc') && code.length <= 2 ? code.replace(/^2$/, 'not seen') : undefined,
    isForeign: ({ service, entrypoint = '' }) =>
      service?.endsWith('@internal') || ['traefik', 'metrics'].includes(entrypoint),
    isOwnAnswer: (status, { router, entrypoint }) => Boolean(router || entrypoint) && isRedirect(status),
    services: { labels: ['service'], others: ['router', 'entrypoint'] },
  },
  {
    ...PROXY,
    name: 'Caddy',
    counters: ['caddy_http_request_duration_seconds_count'],
    fits: named(/^caddy_http_/),
    status: ['code'],
    isForeign: ({ handler = '', server }) =>
      ['static_response', 'metrics', 'file_server', 'acme_server'].includes(handler) ||
      server === 'remaining_auto_https_redirects',
    isOwnAnswer: (status, { handler }) => handler !== 'reverse_proxy' && status === 308,
    services: { labels: ['host', 'server'] },
    layers: { label: 'handler', group: 'server', preferred: ['reverse_proxy', 'subroute'] },
  },
  {
    ...PROXY,
    name: 'HAProxy',
    counters: ['haproxy_backend_http_responses_total'],
    fits: named(/^haproxy_(backend|server|frontend)_/),
    status: ['code'],
    isForeign: ({ proxy = '' }) => /^(stats|prometheus|metrics)$/.test(proxy),
    // Its counters of frontends and backends include the redirects of its own rules.
    isOwnAnswer: (status, { server }) => status === 100 || (!server && isRedirect(status)),
    services: { labels: ['proxy', 'backend', 'frontend'] },
  },
  {
    ...PROXY,
    name: 'kamal-proxy',
    counters: ['kamal_proxy_http_requests_total'],
    fits: named(/^kamal_proxy_/),
    status: ['status'],
    isForeign: ({ service }) => !service,
    isOwnAnswer: (status) => status === 301,
    services: { labels: ['service'] },
  },
];

const LIBRARIES: Exporter[] = [
  {
    name: 'gRPC server',
    counters: [
      ...['grpc_server_handled_total', 'grpc_server_call_duration_seconds_count'],
      ...['grpc_server_processing_duration_seconds_count', 'rpc_server_duration_milliseconds_count'],
    ],
    fits: named(/(^|_)g?rpc_server_/),
    status: [],
    grpcStatus: (labels) => firstOf(labels, ['rpc_response_status_code', 'statusCode', 'code', 'status']),
    route: grpcMethod,
    method: [],
    histogram: (counter) => counter.replace(/handled_total$/, 'handling_seconds'),
    scrapedApart: true,
  },
  {
    name: 'ASP.NET',
    counters: ['http_requests_received_total'],
    fits: (counter, labels) =>
      /^(http_requests_received|microsoft_aspnetcore)_/.test(counter) ||
      labels.otel_scope_name === 'Microsoft.AspNetCore.Hosting' ||
      ('controller' in labels && 'code' in labels),
    status: ['code', ...OTEL_STATUS],
    route: aspNetRoute,
  },
  {
    name: 'OpenTelemetry',
    counters: [
      ...['http_server_request_duration_seconds_count', 'http_server_request_duration_count'],
      ...['http_server_duration_milliseconds_count', 'http_server_duration_count'],
    ],
    fits: (counter, labels) =>
      /http_server_(request_)?duration/.test(counter) &&
      [...OTEL_STATUS, 'http_request_method', 'http_method'].some((name) => name in labels),
    status: OTEL_STATUS,
    route: (labels) => pathAmong(labels, ['http_route', 'url_path', 'http_target']),
  },
  {
    name: 'Micrometer',
    counters: ['http_server_requests_seconds_count'],
    fits: (_, labels) => 'uri' in labels && 'outcome' in labels,
    status: ['status'],
    route: (labels) => pathAmong(labels, ['uri']),
  },
  {
    name: 'Django',
    counters: ['django_http_responses_total_by_status_view_method_total'],
    fits: named(/django_http_/),
    status: ['status'],
    route: (labels) => pathAmong(labels, ['view']),
    histogram: (counter) => counter.replace(/responses_total.*/, 'requests_latency_seconds_by_view_method'),
  },
  {
    name: 'Rails',
    counters: ['rails_requests_total', 'ruby_http_requests_total'],
    fits: (_, labels) => 'controller' in labels && 'action' in labels,
    status: STATUS_LABELS,
    route: (labels) => pathAmong(labels, ['path', 'route']) ?? controllerAction(labels),
  },
  {
    name: 'prom-client',
    counters: [],
    fits: (_, labels) => 'route' in labels && 'status_code' in labels,
    status: ['status_code'],
    route: pathAmong,
  },
  {
    name: 'express-prom-bundle',
    counters: ['http_request_duration_seconds_count'],
    fits: (counter, labels) =>
      /^http_request_duration_seconds_(count|bucket)$/.test(counter) && 'status_code' in labels,
    status: ['status_code'],
    route: pathAmong,
  },
  {
    name: 'Go promhttp',
    counters: [],
    fits: (_, labels) => 'code' in labels && 'handler' in labels,
    status: ['code'],
    route: pathAmong,
  },
];

/** A counter that the app's authors wrote themselves. */
export const HAND_WRITTEN: Exporter = {
  name: 'usual label names',
  counters: ['http_requests_total'],
  fits: () => true,
  status: STATUS_LABELS,
  route: pathAmong,
};

/** An app's own counters come before a proxy's, since they show routes. */
export const KNOWN_COUNTERS = [HAND_WRITTEN, ...LIBRARIES, ...PROXIES].flatMap(({ counters }) => counters);

const EXPORTERS = [...PROXIES, ...LIBRARIES];

export const exporterOf = (counter: string, labels: Labels): Exporter =>
  EXPORTERS.find((one) => one.fits(counter, labels)) ?? HAND_WRITTEN;

/** The histograms that the known exporters keep beside this counter. */
export const histogramsBeside = (counter: string): string[] =>
  EXPORTERS.filter((one) => one.fits(counter, { direction: '' })).flatMap((one) => one.histogram?.(counter) ?? []);
