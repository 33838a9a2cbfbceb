// Envoy's default text format, Istio's longer one, and the response flags of both.
import { given, type Line, targetOf } from '../line.js';
import { parseStamp } from '../time.js';
import { addExtras } from './extras.js';

/** After the flags, Istio has details. Then come two sizes, two times, and five quoted values. */
const LINE =
  /\[(\d{4}-[^\]]{15,35})\] "(\S+ \S+ [^\s"]+)" (\d{1,3}) (-|[A-Z][\w,]*) (?:([^"]*(?:"[^"]*" ){1,2}|\S+ ))?\d+ \d+ (\d+|-) \S+ "[^"]*" "(.*?)" "[^"]*" "([^"]*)" "([^"]*)"(?=\s|$)/y;

/** The app refused, reset or timed out, or no instance of it was healthy. */
const APP_FAILED = ['UH', 'UF', 'UC', 'UR', 'UT', 'UO', 'URX', 'UPE'];
const CLIENT_LEFT = ['DC', 'DR', 'DPE'];
/** No route, a rate limit, a denial, bad headers, Envoy's own health check, or its cache. */
const OWN_ANSWER = ['NR', 'RL', 'UAEX', 'IH', 'LH', 'RFCF'];

/** Flags are listed at https://www.envoyproxy.io/docs/envoy/latest/configuration/observability/access_log/usage */
export function addFlags(line: Line, text: string | undefined): void {
  if (!given(text)) return;
  // An injected delay changes nothing but the duration.
  const flags = String(text)
    .split(',')
    .filter((flag) => flag !== 'DI');
  if (flags.length === 0) return;
  const failed = flags.find((flag) => APP_FAILED.includes(flag));
  if (failed) {
    // A websocket ends when either side closes it.
    if (line.status !== 101 && line.status < 500) line.failure = `Envoy flag ${failed}`;
  } else if (flags.some((flag) => CLIENT_LEFT.includes(flag))) line.hungUp = line.status < 500;
  else if (flags.some((flag) => OWN_ANSWER.includes(flag))) line.irrelevant = true;
  // A 5xx that the app gave, or that ended the wait for it, stands whatever else happened.
  else if (line.status < 500 || line.byProxy) line.unclear = `Envoy's response flag ${flags.join(',')}`;
}

export function parseEnvoy(text: string): Line | null {
  // The common format, whose time starts with the day, is ruled out at once.
  if (text[text.indexOf('[') + 3] === '/') return null;
  LINE.lastIndex = text.lastIndexOf('[', text.indexOf('] "'));
  const match = LINE.lastIndex >= 0 && text[LINE.lastIndex + 5] === '-' && LINE.exec(text);
  if (!match) return null;
  const [, stamp = '', request = '', status, flags, details, ms, agent, host, address] = match;
  const line: Line = {
    format: details?.includes('"') ? 'Istio' : 'Envoy',
    at: parseStamp(stamp),
    status: Number(status),
    target: given(targetOf(request)) ?? '',
    agent,
    durationMs: ms === '-' ? undefined : Number(ms),
    host: given(host),
    address: given(address),
    byProxy: !given(address),
  };
  if (Number.isNaN(line.at)) return null;
  let rest = text.slice(LINE.lastIndex);
  if (line.format === 'Istio') {
    // The cluster, three addresses, the server name and the route.
    const [whole = '', cluster] = /^ (\S+)(?: [^\s=]+(?=\s|$)){0,5}/.exec(rest) ?? [];
    line.backend = given(cluster);
    rest = rest.slice(whole.length);
  }
  if (rest.length > 1) addExtras(line, rest);
  addFlags(line, flags);
  return line;
}
