// The values that people append to a text format.
import { looksLikeAgent } from '../agents.js';
import { given, type Line } from '../line.js';
import { millisecondsOf } from '../time.js';
import { findField } from '../values.js';
import { DURATION_UNITS, DURATIONS_WITHOUT_UNIT, USUAL_NAMES } from './names.js';

const VALUE = /(?:([\w-]+)=)?(?:"([^"\\]*(?:\\.[^"\\]*)*)"|((?:\d{3}(?:,| :) )*[^\s"]+)|(?<==))/g;
/** nginx writes seconds with three decimals. */
const BARE_DURATION = /^(?:\d+\.\d{3}|[\d.]+[mµun]?s)$/;
/** Envoy's %GRPC_STATUS% is a name. */
const GRPC_FAILURE_NAME = /^(?:Unknown|DeadlineExceeded|Unimplemented|Internal|Unavailable|DataLoss)$/i;

/**
 * Reads `name=value` pairs of the usual names into the line. A value without a name is kept as `extra1`, `extra2` and
 * so on, so that the config can name it.
 */
export function addExtras(line: Line, text: string): void {
  const values: Record<string, string> = {};
  let position = 0;
  for (const [, name, quoted, bare] of text.matchAll(VALUE)) {
    const value = quoted ?? bare ?? '';
    position += name ? 0 : 1;
    values[name ?? `extra${position}`] = value;
    if (name) addNamed(line, name, value);
    else if (bare && BARE_DURATION.test(bare)) line.durationMs ??= millisecondsOf(bare, 's');
    else if (line.format !== 'combined' && GRPC_FAILURE_NAME.test(value)) line.grpcStatus ??= value;
  }
  line.values = { ...line.values, ...values };
  if (line.agent === undefined || !looksLikeAgent(line.agent))
    line.unreadAgent = findField(values, (_, value) => value !== line.agent && looksLikeAgent(value));
}

function addNamed(line: Line, name: string, value: string): void {
  const unit = name === 'rt' ? 's' : DURATION_UNITS[name];
  if (unit) line.durationMs = millisecondsOf(value, unit);
  else if (DURATIONS_WITHOUT_UNIT.includes(name)) {
    line.durationMs ??= millisecondsOf(value, undefined);
    line.unreadDuration = name;
  } else if (name === 'us' || name === 'upstream_status') line.upstreamStatus = value;
  else if (name === 'cs' || USUAL_NAMES.cache.includes(name)) line.cache = value;
  else if (USUAL_NAMES.release.includes(name)) line.release = given(value);
  else if (name === 'grpc' || USUAL_NAMES.grpcStatus.includes(name)) line.grpcStatus = given(value) ?? line.grpcStatus;
  // After the combined format, nginx's own guides use `ua` for the upstream's address.
  else if (USUAL_NAMES.agent.includes(name) && line.agent === undefined) line.agent = value;
  else if (name === 'host' || name === 'http_host') line.host = given(value);
  else if (name === 'upstream_addr' || name === 'ua') {
    line.address = given(value);
    line.byProxy = line.address === undefined;
  } else if (name === 'limit_req_status' || name === 'limit_conn_status') line.irrelevant ||= value === 'REJECTED';
}
