// One line of a log, in any of the known formats.
import { isTree, jsonOf } from '../../kit/json.js';
import type { Settings } from '../../kit/source.js';
import type { AccessLogConfig } from './config.js';
import { parseCombined } from './formats/combined.js';
import { parseEnvoy } from './formats/envoy.js';
import { parseHaproxy } from './formats/haproxy.js';
import { type FieldNames, jsonParser } from './formats/json.js';
import { DURATION_UNITS } from './formats/names.js';
import { given, type Line } from './line.js';
import { failureTest, timeIn } from './malformed.js';
import { inferZone, millisecondsOf } from './time.js';
import { pieceJoiner, unwrap } from './wrapper.js';

/** A line that holds no request that could be read. */
export interface Unparsed {
  unparsed: string;
  /** It seems to be the line of a failed request. */
  failed: boolean;
  /** NaN if it shows no time. */
  at: number;
  /** It is the output of a container, where other lines are to be expected. */
  wrapped: boolean;
}

export interface LogParser {
  /** Takes the lines of one log in order. Null for a blank line, and for a piece of one that goes on. */
  parse(text: string): Line | Unparsed | null;
  /** The time of any one line, for bisecting a file. */
  timeOf(text: string): number | undefined;
}

/** The config's names apply to the values after a text line too. One that the line lacks changes nothing. */
function applyNames(line: Line, { fields, durationUnit }: FieldNames): Line {
  const named = (name: string | false | undefined): string | undefined =>
    name ? line.values?.[name]?.toString() : undefined;
  const [agent, duration] = [named(fields.agent), fields.duration || line.unreadDuration];
  if (agent !== undefined || fields.agent === false) line.unreadAgent = undefined;
  line.agent = agent ?? line.agent;
  line.upstreamStatus = named(fields.upstreamStatus) ?? line.upstreamStatus;
  line.cache = named(fields.cache) ?? line.cache;
  line.release = given(named(fields.release)) ?? line.release;
  line.grpcStatus = given(named(fields.grpcStatus)) ?? line.grpcStatus;
  const unit = durationUnit ?? (fields.duration ? (DURATION_UNITS[fields.duration] ?? 's') : undefined);
  line.durationMs = millisecondsOf(named(duration), unit) ?? line.durationMs;
  return line;
}

export function logParser(config: AccessLogConfig, { labels }: Settings['traffic']): LogParser {
  const names = { fields: { ...labels, ...config.fields }, durationUnit: config.durationUnit };
  const [parseEntry, seemsFailed, join] = [jsonParser(names), failureTest(names), pieceJoiner()];

  /** Null: not understood. 'repeat': Caddy logs the cause of a 502 in a line of its own, before the request's. */
  function parseBare(text: string, writtenAt?: number): Line | 'repeat' | null {
    // nginx and others put a prefix before JSON that goes to syslog.
    const start = text.startsWith('{') ? 0 : text.endsWith('}') || text.endsWith('}\r') ? text.indexOf('{"') : -1;
    const entry = start === 0 || (start > 0 && !text.includes('] "')) ? jsonOf(text.slice(start)) : undefined;
    if (isTree(entry))
      return String(entry.logger ?? '').startsWith('http.log.error') ? 'repeat' : parseEntry(entry, writtenAt);
    if (start === 0) return null;
    const line = parseEnvoy(text) ?? parseCombined(text) ?? parseHaproxy(text);
    return line?.values ? applyNames(line, names) : line;
  }

  return {
    parse(raw) {
      const piece = unwrap(raw);
      const text = piece ? join(piece) : raw;
      if (text === undefined) return null;
      const line = parseBare(text, piece?.at);
      if (line === 'repeat' || (!line && text.trim() === '')) return null;
      if (!line) return { unparsed: text, failed: seemsFailed(text), at: piece?.at || timeIn(text), wrapped: !!piece };
      if (piece) {
        inferZone(line, piece.at);
        line.format += ` in ${piece.runtime}'s log`;
      }
      return line;
    },
    timeOf(text) {
      const line = unwrap(text) ?? parseBare(text);
      return (typeof line === 'object' && line?.at) || undefined;
    },
  };
}
