// JSON lines. There is no standard for their names, so the config's are used, or else the usual ones.
import { getOrCreate } from '../../../core/numbers.js';
import type { Tree } from '../../../kit/json.js';
import { looksLikeAgent } from '../agents.js';
import type { AccessLogConfig } from '../config.js';
import { given, type Line, targetOf } from '../line.js';
import { lacksZone, millisecondsOf, parseTime } from '../time.js';
import { findField, getterOf, type Scalar } from '../values.js';
import { JSON_FORMATS, type JsonFormat, OTHER_JSON } from './json-formats.js';
import { DURATION_UNITS, DURATIONS_WITHOUT_UNIT, USUAL_NAMES } from './names.js';

export type FieldNames = Pick<AccessLogConfig, 'fields' | 'durationUnit'>;
/** `writtenAt` stands in for a time that the line lacks. */
type EntryParser = (entry: Tree, writtenAt?: number) => Line | null;

const MOST_SHAPES = 200;

/** Reads the first of the fields that has a value. Those that `sample` cannot have are ruled out at once. */
function firstOf(names: string[], sample: Tree): (entry: Tree) => Scalar {
  const getters = names.filter((name) => name in sample || (name.split('.')[0] ?? '') in sample).map(getterOf);
  if (getters.length < 2) return getters[0] ?? (() => undefined);
  return (entry) => {
    let empty: Scalar;
    for (const get of getters) {
      const value = get(entry);
      if (value !== undefined && value !== '' && value !== '-') return value;
      empty ??= value;
    }
    return empty;
  };
}

function durationOf(format: JsonFormat, { fields, durationUnit }: FieldNames, sample: Tree): (string | undefined)[] {
  if (fields.duration === false) return [];
  const units = { ...(format.duration && { [format.duration[0]]: format.duration[1] }), ...DURATION_UNITS };
  if (fields.duration) return [fields.duration, durationUnit ?? units[fields.duration] ?? 's'];
  const name = [...Object.keys(units), ...DURATIONS_WITHOUT_UNIT].find((one) => one in sample);
  return name ? [name, units[name] ?? durationUnit] : [];
}

const isAgentField = (key: string, value: string): boolean =>
  /user.?agent$/i.test(key) ? value !== '' : looksLikeAgent(value);

/** A parser for the entries that have the same keys as `sample`. */
function parserFor(sample: Tree, names: FieldNames): EntryParser {
  const has = (name: string): boolean => name in sample || getterOf(name)(sample) !== undefined;
  const format = JSON_FORMATS.find(({ signs }) => signs.some((all) => all.every(has))) ?? OTHER_JSON;
  const field = (key: keyof typeof USUAL_NAMES): ReturnType<typeof firstOf> => {
    const name = names.fields[key];
    return firstOf(name === undefined ? USUAL_NAMES[key] : name === false ? [] : [name], sample);
  };
  const read = {
    time: field('time'),
    status: field('status'),
    path: field('path'),
    agent: field('agent'),
    upstreamStatus: field('upstreamStatus'),
    cache: field('cache'),
    release: field('release'),
    grpcStatus: field('grpcStatus'),
  };
  const [durationName, unit] = durationOf(format, names, sample);
  const readDuration = firstOf(durationName ? [durationName] : [], sample);
  const seeksAgent = names.fields.agent !== false && !format.hasFixedNames;

  return (entry, writtenAt = Number.NaN) => {
    const time = read.time(entry);
    const at = time === undefined ? writtenAt : parseTime(time);
    // pino-http has no status for a request that was aborted.
    const code = read.status(entry) ?? (entry.msg === 'request aborted' ? 0 : '');
    const status = code === '' ? Number.NaN : Number(code);
    const path = read.path(entry)?.toString();
    if (Number.isNaN(at) || !Number.isInteger(status) || path === undefined) return null;
    const line: Line = {
      format: format.name,
      at,
      zoneless: lacksZone(time),
      status,
      target: path.startsWith('/') || !/^[A-Z]+ /.test(path) ? path : targetOf(path),
      agent: read.agent(entry)?.toString(),
      durationMs: millisecondsOf(readDuration(entry), unit),
      upstreamStatus: read.upstreamStatus(entry)?.toString(),
      cache: read.cache(entry)?.toString(),
      release: given(read.release(entry)?.toString()),
      grpcStatus: given(read.grpcStatus(entry)?.toString()),
      values: entry,
    };
    if (durationName && !unit) line.unreadDuration = durationName;
    // `ua` can be the upstream's address, and `agent` the log's shipper.
    if (seeksAgent && (line.agent === undefined || !/^[A-Za-z][\w .-]*\/v?\d/.test(line.agent)))
      line.unreadAgent = findField(entry, (key, value) => value !== line.agent && isAgentField(key, value));
    format.refine?.(line, entry);
    return line;
  };
}

export function jsonParser(names: FieldNames): EntryParser {
  const parsers = new Map<string, EntryParser>();
  let last: { keys: string[]; parse: EntryParser } | undefined;
  return (entry, writtenAt) => {
    const keys = Object.keys(entry);
    // Nearly every line has the same keys as the one before.
    if (last?.keys.length !== keys.length || last.keys.some((key, index) => key !== keys[index])) {
      if (parsers.size >= MOST_SHAPES) parsers.clear();
      last = { keys, parse: getOrCreate(parsers, keys.join(), () => parserFor(entry, names)) };
    }
    return last.parse(entry, writtenAt);
  };
}
