// Series as each exporter writes them. test/real/exporters.test.ts and the lab read those that run here for real.
import { describe, expect, test } from 'vitest';
import { Production, totalOf } from '../support/production.js';
import { scraping } from '../support/scraping.js';

/** Reads one page whose counter is that of its first line. */
async function read(lines, { match, ...traffic } = {}, more = {}) {
  const counter = /^[\w.]+/.exec(lines[0])[0];
  const page = lines.map((line) => (line.endsWith('}') ? `${line} 1` : line)).join('\n');
  const [seen] = await scraping([page], traffic, { counter, match }, more);
  return seen;
}
const summary = ({ batches }) =>
  batches[0].rows
    .filter(({ count }) => count > 0)
    .map(({ route, status, failure, count }) =>
      [count, status, route, failure].filter((part) => part != null).join(' '),
    );

const spring = (status, exception = 'None') =>
  `http_server_requests_seconds_count{exception="${exception}",method="GET",outcome="SUCCESS",status="${status}",uri="/pay"}`;
const istio = (more, reporter = 'destination') =>
  `istio_requests_total{reporter="${reporter}",destination_workload="shop",destination_version="v1",${more}}`;
const linkerd = (more, direction = 'inbound') => `response_total{direction="${direction}",tls="true",${more}}`;
const django = (view, status = 200) =>
  `django_http_responses_total_by_status_view_method_total{method="GET",status="${status}",view="${view}"}`;
const caddy = (handler, code = 200) =>
  `caddy_http_request_duration_seconds_count{code="${code}",handler="${handler}",method="GET",server="srv0"}`;
const traefik = (service, code = 200, protocol = 'http') =>
  `traefik_service_requests_total{code="${code}",method="GET",protocol="${protocol}",service="${service}"}`;
const grpc = (code, service = 'shop.Cart') =>
  `grpc_server_handled_total{grpc_code="${code}",grpc_method="Add",grpc_service="${service}",grpc_type="unary"}`;
const ingress = (status, name = 'shop') =>
  `nginx_ingress_controller_requests{canary="",host="a.test",ingress="${name}",method="GET",path="/",service="${name}",status="${status}"}`;

test.each([
  ['prom-client', ['http_requests_total{route="/a/:id",status_code="200"}'], ['1 200 /a/:id']],
  ['express-prom-bundle', ['http_request_duration_seconds_count{status_code="500",path="/a"}'], ['1 500 /a']],
  ['Go promhttp', ['http_requests_total{code="200",handler="/a",method="get"}'], ['1 200 /a']],
  ['usual label names', ['http_requests_total{status="500",endpoint="metrics"}'], ['1 500']],
  [
    'OpenTelemetry',
    [
      'http_server_request_duration_seconds_count{endpoint="metrics",http_response_status_code="200",http_route="/a"}',
      'http_server_request_duration_seconds_count{endpoint="metrics",http_response_status_code="500",error_type="500"}',
      'http_server_request_duration_seconds_count{http_request_method="GET",error_type="TypeError"}',
    ],
    ['1 200 /a', '1 500', '1 200 TypeError'],
  ],
  [
    'Micrometer',
    [
      ...[`${spring(200)} 9`, spring(200, 'IllegalStateException'), spring('UNKNOWN'), spring(400, 'BindException')],
      ...[spring(200, 'ClientAbortException'), spring('CLIENT_ERROR'), spring(200, 'AsyncRequestTimeoutException')],
    ],
    ['9 200 /pay', '1 200 /pay IllegalStateException', '3 0 /pay', '1 400 /pay', '1 499 /pay'],
  ],
  [
    'ASP.NET',
    [
      'http_requests_received_total{code="200",controller="Cart",action="Get",endpoint="api/cart/{id}"}',
      'http_requests_received_total{code="500",controller="Cart",action="Add",endpoint="http"}',
      'http_requests_received_total{code="200",controller="Health",action="Get",endpoint=""}',
    ],
    ['1 200 /api/cart/{id}', '1 500 Cart#Add', '1 200 /healthz'],
  ],
  [
    'Django',
    [
      django('health:records'),
      django('health_check:health_check_home'),
      django('prometheus-django-metrics'),
      django('reports:metrics', 500),
    ],
    ['1 200 health:records', '1 200 /healthz', '1 200 /metrics', '1 500 reports:metrics'],
  ],
  [
    'Rails',
    [
      'rails_requests_total{controller="health_records",action="show",status="200",format="html",method="get"}',
      'rails_requests_total{controller="rails/health",action="show",status="200",format="html",method="get"}',
    ],
    ['1 200 health_records#show', '1 200 /healthz'],
  ],
  [
    'gRPC server',
    [grpc('OK'), grpc('Unavailable'), grpc('NotFound'), grpc('Canceled'), grpc('OK', 'grpc.health.v1.Health')],
    ['1 200 /shop.Cart/Add', '1 200 /shop.Cart/Add gRPC 14', '1 404 /shop.Cart/Add', '1 499 /shop.Cart/Add'],
  ],
  [
    'gRPC server',
    ['rpc_server_duration_milliseconds_count{rpc_service="a.B",rpc_method="C",rpc_grpc_status_code="2"}'],
    ['1 200 /a.B/C gRPC 2'],
  ],
  ['ingress-nginx', [ingress(200), ingress(308), ingress(499), ingress(404, '')], ['1 200 /', '1 0 /', '1 499 /']],
  [
    'Istio',
    [
      istio('response_code="200",grpc_response_status="",response_flags="-"'),
      istio('response_code="200",response_flags="-"', 'source'),
      istio('response_code="200",grpc_response_status="13",response_flags="-"'),
      istio('response_code="0",response_flags="DC"'),
      istio('response_code="503",grpc_response_status="14",response_flags="UF"'),
    ],
    ['1 200', '1 200 gRPC 13', '1 499', '1 503'],
  ],
  [
    'Linkerd',
    [
      linkerd('status_code="200",classification="success",grpc_status="",error=""'),
      linkerd('status_code="500",classification="failure"', 'outbound'),
      linkerd('status_code="200",classification="success",target_port="4191"'),
      linkerd('status_code="200",classification="success",route_name="probe"'),
      linkerd('status_code="200",classification="failure",grpc_status="5"'),
      linkerd('status_code="200",classification="failure",grpc_status="14"'),
    ],
    ['1 200', '1 404', '1 200 gRPC 14'],
  ],
  [
    'Envoy',
    [
      'envoy_cluster_upstream_rq_xx{envoy_response_code_class="5",envoy_cluster_name="shop"}',
      'envoy_cluster_upstream_rq_xx{envoy_response_code_class="2",envoy_cluster_name="xds_cluster"}',
    ],
    ['1 500'],
  ],
  [
    'Traefik',
    [traefik('shop@file'), traefik('api@internal'), traefik('shop@file', 13, 'grpc')],
    ['1 200', '1 200 gRPC 13'],
  ],
  ['Caddy', [caddy('encode'), caddy('subroute'), caddy('reverse_proxy'), caddy('static_response')], ['1 200']],
  ['Caddy', [caddy('encode', 502), caddy('headers', 502)], ['1 502']],
  [
    'HAProxy',
    ['2xx', '5xx', 'other'].map((code) => `haproxy_backend_http_responses_total{proxy="shop",code="${code}"}`),
    ['1 200', '1 500', '1 0'],
  ],
  [
    'kamal-proxy',
    ['shop', ''].map((service) => `kamal_proxy_http_requests_total{method="GET",service="${service}",status="200"}`),
    ['1 200'],
  ],
])('%s (case %#)', async (format, lines, rows) => {
  const seen = await read(lines);
  expect([seen.format, summary(seen)]).toEqual([format, rows]);
  expect(seen.batches[0].rows.filter(({ release }) => release)).toEqual([]);
});

describe("a proxy's page", () => {
  const shared = [`${traefik('blog@file', 500)} 7`, `${traefik('shop@file')} 3`];

  test('with several services counts for none until one is picked', async () => {
    const seen = await read(shared);
    expect(seen).toMatchObject({ kind: 'gap', next: expect.stringContaining('{ service: "shop@file" }') });
    expect(seen.batches).toBeUndefined();
    expect(summary(await read(shared, { match: { service: 'shop@*' } }))).toEqual(['3 200']);
  });

  test('on which match finds nothing lists what there is', async () => {
    expect(await read(shared, { match: { service: 'shop' } })).toMatchObject({
      reason: 'no_match',
      detail: expect.stringContaining('service is blog@file, shop@file'),
    });
  });

  test("with only the app's own calls is a gap, unless the config asks for those", async () => {
    const calls = [istio('response_code="200"', 'source')];
    expect((await read(calls)).reason).toBe('no_match');
    expect(totalOf(await read(calls, { match: { reporter: 'source' } }))).toBe(1);
  });

  test("does not count our scrapes, and its start is not the release's", async () => {
    const seen = await read([traefik('shop@file'), `process_start_time_seconds ${Date.now() / 1000 - 5}`]);
    expect([seen.sent, seen.batches[0].processStartedAt]).toEqual([[], null]);
  });

  test('cannot be filtered by status', async () => {
    const world = await Production.open();
    world.config.traffic.metrics.match = { code: '200' };
    await expect(world.source('metrics:0')).rejects.toThrow(/traffic.metrics.match/);
  });
});

describe('failWhen', () => {
  const jobs = ['jobs_total{result="ok"} 5', 'jobs_total{result="timeout"} 2'];

  test('gives a counter of jobs its failures', async () => {
    expect((await read(jobs)).next).toContain('traffic.failWhen');
    const seen = await read(jobs, { failWhen: { result: ['error', 'time*'] } });
    expect([seen.kind, summary(seen)]).toEqual(['requests', ['5 200', '2 200 result=timeout']]);
  });

  test('with a label that no series has is a gap', async () => {
    expect(await read(['a_total{code="200"}'], { failWhen: { reslt: 'error' } })).toMatchObject({ reason: 'no_match' });
  });

  test('is asked for when a status sounds like a failure, and the 5xx beside it still count', async () => {
    const seen = await read(['a_total{status="500"} 9', 'a_total{status="error"}']);
    expect(seen.next).toContain('{ status: [error] }');
    expect(summary(seen)).toContain('9 500');
  });
});

describe('histograms', () => {
  const latency = { under: '500ms', budget: '5%' };
  const buckets = (name, labels, le) => [
    `${name}_bucket{${labels},le="${le}"} 3`,
    `${name}_bucket{${labels},le="+Inf"} 4`,
  ];

  const timed = ({ batches }) => batches[0].rows.flatMap(({ durations = [] }) => durations);
  const THREE_FAST = [
    [0, 500, 3],
    [500, null, 1],
  ];

  test("a sidecar's own calls are not timed", async () => {
    const both = ['destination', 'source'].flatMap((side) =>
      buckets('istio_request_duration_milliseconds', `reporter="${side}"`, 500),
    );
    const seen = await read([istio('response_code="200"'), ...both], {}, { latency });
    expect([summary(seen), timed(seen)]).toEqual([['1 200'], THREE_FAST]);
  });

  test('an unknown unit is a gap until the config names it', async () => {
    const page = ['took_count{code="200"} 4', ...buckets('took', 'code="200"', 500)];
    expect((await read(page, {}, { latency })).next).toContain('latency.unit');
    const seen = await read(page, {}, { latency: { ...latency, unit: 'ms' } });
    expect([summary(seen), timed(seen)]).toEqual([['4 200'], THREE_FAST]);
  });
});

test('a gRPC method is no HTTP method', async () => {
  const seen = await read([
    'grpc_server_processing_duration_seconds_count{service="a.B",method="Get",statusCode="OK"}',
  ]);
  expect(seen.batches[0].rows).toMatchObject([{ route: '/a.B/Get', method: undefined }]);
});

test('names with dots are read in quotes', async () => {
  const page =
    '# TYPE "http.server.request.duration" histogram\n{"http.server.request.duration_count","http.response.status_code"="503","http.route"="/a"} 2';
  const [seen] = await scraping([page], {}, { counter: 'http.server.request.duration_count' });
  expect([seen.format, summary(seen)]).toEqual(['OpenTelemetry', ['2 503 /a']]);
});
