// HAProxy's `option httplog` and `option httpslog`, with or without a syslog prefix.
import { looksLikeAgent } from '../agents.js';
import { type Line, targetOf } from '../line.js';
import { inferZone, lacksZone, parseStamp } from '../time.js';
import { addExtras } from './extras.js';

/**
 * The time, frontend, backend/server, five timers, status, size, two cookies, termination state, connection counts,
 * queues, captured headers and the request. Syslog may cut the request short.
 */
const LINE =
  / \[(\d\d\/\w{3}\/[^\]]{13,26})\] (\S+?)~? ([^\s/]+)\/(\S+) (-?\d+)\/(?:-?\d+\/){3}\+?(-?\d+) (-1|\d{1,3}) \S+ \S+ \S+ (\S)(\S)\S\S \S+ \S+ (?:\{([^}]*)\} )?(?:\{([^}]*)\} )?"([^"]*)"?/;
/** rsyslog's and RFC 5424's time, which has the zone that HAProxy's own lacks. */
const SYSLOG_TIME = /^(?:<\d+>\d? ?)?(\d{4}-\S+(?:Z|[+-]\d\d:?\d\d)) /;

/** The termination state says who ended the request, and in which phase. */
function addTermination(line: Line, who: string, phase: string): void {
  const isSending = phase === 'D' || phase === 'L';
  // Until the answer's headers are there, the status of a request that its client left is HAProxy's own.
  if (who === 'C' || who === 'c') line.hungUp = !isSending || line.status < 500;
  else if (who === 'P' && (phase === 'R' || phase === 'T')) line.irrelevant = true;
  else if (who === '-' || who === 'L' || line.status === 101) return;
  else if (who === 'S' && line.status < 500) line.failure = `HAProxy state S${phase}`;
  else if (line.status < 500 || !'SsPD'.includes(who)) line.unclear = `HAProxy's termination state ${who}${phase}`;
}

export function parseHaproxy(text: string): Line | null {
  const match = LINE.exec(text);
  if (!match) return null;
  const [, stamp = '', frontend, backend, server = '', requestMs, totalMs, status, who = '', phase = ''] = match;
  const headers = [match[10], match[11]].flatMap((block) => block?.split('|') ?? []);
  const request = match[12] ?? '';
  const line: Line = {
    format: 'HAProxy',
    at: parseStamp(stamp),
    zoneless: lacksZone(stamp),
    status: Math.max(0, Number(status)),
    target: targetOf(request),
    // The log does not name the captured headers.
    agent: headers.find((value) => looksLikeAgent(value) || /^[A-Za-z][\w .-]*\/v?\d/.test(value)),
    host: headers.find((value) => /^(?:[a-z\d-]+\.)+[a-z]{2,}(?::\d+)?$/i.test(value)),
    durationMs: Number(totalMs) >= 0 ? Number(totalMs) : undefined,
    backend,
    // <NOSRV>, <STATS>, <CACHE> and the like.
    byProxy: server.startsWith('<'),
    // A request that no rule gave to a backend gets a 503, which is HAProxy's "not found".
    irrelevant: (backend === frontend && requestMs === '-1') || request === 'OPTIONS / HTTP/1.0',
    values: { frontend, server, ...Object.fromEntries(headers.map((value, index) => [`header${index + 1}`, value])) },
  };
  if (Number.isNaN(line.at)) return null;
  const rest = text.slice(match.index + match[0].length);
  if (rest.length > 1) addExtras(line, rest);
  inferZone(line, parseStamp(SYSLOG_TIME.exec(text)?.[1] ?? ''));
  addTermination(line, who, phase);
  return line;
}
