// The text formats that do not extend the common one: AWS's load balancers and Nginx Proxy Manager.
import { CLIENT_GAVE_UP } from '../../../core/rows.js';
import { bytesOf, given, type Line, methodOf, statusOf, targetOf } from '../line.js';
import { parseStamp } from '../time.js';

/**
 * The type, which a Classic Load Balancer lacks, the time, the balancer, the client and the target. Then three timers,
 * the balancer's status and the target's, two sizes, the request and the user agent.
 * https://docs.aws.amazon.com/elasticloadbalancing/latest/application/load-balancer-access-logs.html
 */
const AWS =
  /^(?:[a-z\d]+ )?(\d{4}-\S+Z) \S+ \S+:\d+ (\S+) (-?[\d.]+) (-?[\d.]+) (-?[\d.]+) (\d{3}|-) (\d{1,3}|-) \d+ (\d+) "(.*?)" "(.*?)" \S+ \S+(?=\s|$)/;
/** The target group, the trace, the TLS name and certificate, the rule, the request's start, and the rule's actions. */
const AWS_ROUTING = /^ (?:\S*:targetgroup\/([^/\s]+)\S*|-) "[^"]*"(?: "[^"]*" "[^"]*" \S+ (\S+) "([^"]*)")?/;
const AWS_CLIENT_CLOSED = 460;
/** The target could not be reached, none was registered, or it did not answer in time. */
const AWS_TARGET_FAILED = [502, 503, 504];

export function parseAws(text: string): Line | null {
  const match = AWS.exec(text);
  if (!match) return null;
  const [whole, stamp = '', address, , , , code = '', targetCode, size, request = '', agent] = match;
  const [, group, began = '', actions = ''] = AWS_ROUTING.exec(text.slice(whole.length)) ?? [];
  const [, host, target = ''] = /^\w+:\/\/([^/]*?)(?::\d+)?(\/.*)$/.exec(targetOf(request)) ?? [];
  const [at, status] = [parseStamp(stamp), statusOf(code) || 0];
  if (Number.isNaN(at)) return null;
  // A timer is -1 for a step that was not finished. The request's start then tells how long the client waited.
  const timers = match.slice(3, 6).map(Number);
  const ms = timers.includes(-1) ? at - Date.parse(began) : 1000 * timers.reduce((sum, one) => sum + one);
  const line: Line = {
    format: 'AWS load balancer',
    at,
    status: status === AWS_CLIENT_CLOSED && targetCode !== code ? CLIENT_GAVE_UP : status,
    method: methodOf(request),
    target,
    agent,
    // It includes the headers.
    bytes: bytesOf(size),
    durationMs: ms >= 0 ? ms : undefined,
    // A Lambda function has no address, so only its status shows that a target answered.
    byProxy: !Number(targetCode),
    irrelevant: actions.includes('fixed-response'),
    backend: group,
    address: given(address),
    host,
  };
  if (line.byProxy && status >= 500 && !AWS_TARGET_FAILED.includes(status))
    line.unclear = "an error of the load balancer's own, as in its firewall or sign-in";
  return line;
}

/** Its `proxy` format has the cache's state and the upstreams' statuses before the status. Its `standard` one has not. */
const PROXY_MANAGER =
  /\[(\d\d\/[^\]]{18,30})\] (?:([A-Z]+|-) ((?:(?:\d{3}|-)(?:,| :) )*(?:\d{3}|-)) )?(\d{3}) - (\S*) https? (\S*) "([^"]*)" \[Client [^\]]*\] \[Length (\d+)\] \[Gzip [^\]]*\] (?:\[Sent-to ([^\]]*)\] )?"([^"]*)"/;

export function parseProxyManager(text: string): Line | null {
  const match = text.includes('" [Client ') && PROXY_MANAGER.exec(text);
  if (!match) return null;
  const [, stamp = '', cache, upstreamStatus, status, method, host, target, size, address, agent] = match;
  const at = parseStamp(stamp);
  if (Number.isNaN(at)) return null;
  return {
    format: 'Nginx Proxy Manager',
    at,
    status: Number(status),
    method: given(method),
    target: given(target) ?? '',
    agent,
    bytes: bytesOf(size),
    upstreamStatus,
    cache,
    // `standard` is for hosts that only redirect or refuse.
    byProxy: upstreamStatus === undefined,
    address: given(address),
    host: given(host),
  };
}
