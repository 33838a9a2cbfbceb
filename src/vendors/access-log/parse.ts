// One line of a log, in any of the known formats.
import { isTree, jsonOf } from '../../kit/json.js';
import type { Settings } from '../../kit/source.js';
import type { AccessLogConfig } from './config.js';
import { parseCombined } from './formats/combined.js';
import { parseEnvoy } from './formats/envoy.js';
import { parseHaproxy } from './formats/haproxy.js';
import { type FieldNames, jsonParser } from './formats/json.js';
import { pairsOf } from './formats/logfmt.js';
import { DURATION_UNITS } from './formats/names.js';
import { RailsRequests, startOf, type Tagged, taggedOf } from './formats/rails.js';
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
  const rails = new RailsRequests();

  function parsePairs(text: string, writtenAt?: number): Line | null {
    const pairs = pairsOf(text);
    // A time before the first pair is the logger's or syslog's.
    const line = pairs && parseEntry(pairs, writtenAt ?? timeIn(text.slice(0, text.indexOf('='))));
    if (!line?.target.startsWith('/')) return null;
    if (line.format === 'JSON') line.format = 'logfmt';
    return line;
  }

  /** Null: not understood. 'skip': Caddy logs the cause of a 502 in a line of its own, before the request's. */
  function parseSingle(text: string, writtenAt?: number): Line | 'skip' | null {
    // nginx and others put a prefix before JSON that goes to syslog.
    const start = text[0] === '{' ? 0 : text.endsWith('}') || text.endsWith('}\r') ? text.indexOf('{"') : -1;
    const entry = start === 0 || (start > 0 && !text.includes('] "')) ? jsonOf(text.slice(start)) : undefined;
    if (isTree(entry))
      return String(entry.logger ?? '').startsWith('http.log.error') ? 'skip' : parseEntry(entry, writtenAt);
    if (start === 0) return null;
    const line = parseEnvoy(text) ?? parseCombined(text) ?? parseHaproxy(text);
    return line?.values ? applyNames(line, names) : (line ?? parsePairs(text, writtenAt));
  }

  function parseTagged(tagged: Tagged, writtenAt?: number): Line | 'skip' | 'lost' | null {
    const result = rails.add(tagged);
    if (result) return result;
    const line = parseSingle(tagged.message, writtenAt ?? tagged.at);
    if (line === null) return tagged.message.includes('status') || seemsFailed(tagged.message) ? null : 'skip';
    if (line !== 'skip') {
      rails.finish(tagged.id);
      line.zoneless ||= line.at === tagged.at;
    }
    return line;
  }

  return {
    parse(raw) {
      const piece = unwrap(raw);
      const text = piece ? join(piece) : raw;
      if (text === undefined) return null;
      const tagged = taggedOf(text);
      const line = tagged ? parseTagged(tagged, piece?.at) : parseSingle(text, piece?.at);
      if (line === 'skip' || (!line && text.trim() === '')) return null;
      if (!line || line === 'lost') {
        const failed = line === 'lost' || seemsFailed(text);
        return { unparsed: text, failed, at: piece?.at || timeIn(text), wrapped: !!piece };
      }
      if (piece) {
        inferZone(line, piece.at);
        line.format += ` in ${piece.runtime}'s log`;
      }
      return line;
    },
    timeOf(text) {
      const tagged = taggedOf(text);
      const line = tagged ? (startOf(tagged.message) ?? tagged) : (unwrap(text) ?? parseSingle(text));
      return (typeof line === 'object' && line?.at) || undefined;
    },
  };
}
