// The common and combined formats, and those that extend them: ingress-nginx, Traefik and Linkerd.
import { given, type Line, targetOf } from '../line.js';
import { lacksZone, parseStamp } from '../time.js';
import { addExtras } from './extras.js';

const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
const AFTER_TIME = new RegExp(String.raw`\] ${QUOTED} (\d{3}|-)(?: (\S+)(?: ${QUOTED} ${QUOTED})?|\s*$)`, 'y');
const LIST = String.raw`([^\s,]+(?:(?:,| :) [^\s,]+)*)`;
/** The request's length and time, the upstream and its canary, and each try's address, length, time and status. */
const INGRESS_NGINX = new RegExp(
  String.raw`^ \d+ (\d+\.\d{3}) \[([^\]]*)\](?: \[[^\]]*\])? ${LIST} ${LIST} ${LIST} ${LIST}(?: [\w-]+(?=\s|$))?`,
);
/** The request's number, the router, the server and the duration. */
const TRAEFIK = /^ \d+ (?:"([^"]*)"|-) (?:"([^"]*)"|-) (\d+)ms/;
/** Apache's `vhost_combined` starts with the host and port, and then has the usual three values. */
const VIRTUAL_HOST = /^([a-z][\w.-]*):\d+ \S+ \S+ \S+ \[/i;
/** Linkerd starts with the client's address and port, and has an ISO time. */
const LINKERD = /^\S+:\d+ \S+ - \[\d{4}-/;
/** HAProxy, Varnish and keepalived check with HTTP/1.0 and without a user agent. */
const BARE_HEALTH_CHECK = /^(?:OPTIONS|GET|HEAD) [/*] HTTP\/1\.0$/;
/** The sizes of nginx's built-in pages: without its version, with it, and with "(Ubuntu)" after it. */
const NGINX_REDIRECT_SIZES: Record<number, string[]> = {
  301: ['162', '169', '178'],
  302: ['138', '145', '154'],
  307: ['164', '171', '180'],
  308: ['164', '171', '180'],
};

/** Each of these reads its format's part of `tail`, and returns the rest. */
function readIngressNginx(line: Line, tail: string): string | undefined {
  const [whole, seconds, backend, address, , , upstreamStatus] = INGRESS_NGINX.exec(tail) ?? [];
  if (whole === undefined) return undefined;
  line.format = 'ingress-nginx';
  line.durationMs = Number(seconds) * 1000;
  line.upstreamStatus = upstreamStatus;
  line.address = given(address);
  // The default backend answers for hosts and paths that no Ingress has.
  if (backend === 'upstream-default-backend') line.byProxy = true;
  else line.backend = given(backend);
  return tail.slice(whole.length);
}

function readTraefik(line: Line, tail: string): string | undefined {
  const [whole, router, server, ms] = TRAEFIK.exec(tail) ?? [];
  if (whole === undefined) return undefined;
  line.format = 'Traefik';
  line.durationMs = Number(ms);
  line.backend = given(router);
  line.address = given(server);
  line.byProxy = line.address === undefined;
  // Unless Traefik is told to keep that header, it writes "-" for everyone.
  line.agent = given(line.agent);
  return tail.slice(whole.length);
}

export function parseCombined(text: string): Line | null {
  const timeEnd = text.indexOf('] "');
  if (timeEnd < 0) return null;
  const stamp = text.slice(text.lastIndexOf('[', timeEnd) + 1, timeEnd);
  const at = parseStamp(stamp);
  AFTER_TIME.lastIndex = timeEnd;
  const match = AFTER_TIME.exec(text);
  // A quote before the time means that the line only cites a request, or that it follows a torn one.
  if (!match || Number.isNaN(at) || text.indexOf('"') < timeEnd) return null;
  const [, request = '', code, size, , agent] = match;
  const status = code === '-' ? 0 : Number(code);
  const line: Line = {
    format: agent === undefined ? 'common' : 'combined',
    at,
    status,
    target: targetOf(request),
    agent,
  };
  if (stamp.length !== 26 && lacksZone(stamp)) line.zoneless = true;
  if (size === undefined && LINKERD.test(text)) line.format = 'Linkerd';
  else if (text.charCodeAt(0) > 0x40) line.host = VIRTUAL_HOST.exec(text)?.[1];

  const tail = text.slice(AFTER_TIME.lastIndex);
  if (tail.length > 1) {
    // Two lines were written into each other.
    if (/HTTP\/[\d.]+" \d{3} /.test(tail)) return null;
    const rest = readIngressNginx(line, tail) ?? readTraefik(line, tail) ?? tail;
    if (rest.length > 1) addExtras(line, rest);
  }
  if (line.agent === '-' || (line.agent === undefined && request.startsWith('OPTIONS')))
    line.irrelevant ||= BARE_HEALTH_CHECK.test(request);
  if (status > 300 && line.upstreamStatus === undefined)
    line.byProxy ??= NGINX_REDIRECT_SIZES[status]?.includes(size ?? '');
  return line;
}
