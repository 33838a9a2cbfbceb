// A program for `tracker.command` that reads an app's log of JSON lines, as pino, bunyan and winston write them.
//
//   run:  node json-log.mjs app.log [app.log.1 …]
//   send: node json-log.mjs --send app.log
//
// Copy it, and change `fieldsOf` if your records have other names. It reads the files whole at each call.
import { appendFileSync, createReadStream, existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';

const { PRODPROOF_FROM, PRODPROOF_UNTIL, PRODPROOF_RELEASE } = process.env;
const ERROR = /^(error|err|fatal|crit|critical|alert|emerg|emergency|panic|dpanic|severe)$/i;
const NO_ERROR = /^(silly|trace|verbose|debug|http|info|information|notice|warn|warning)$/i;
const PINO_ERROR = 50;

/** Undefined for a level that is not understood. */
function levelOf(level) {
  // Below pino's numbers are syslog's, which run the other way.
  if (typeof level === 'number' && level >= 10) return level >= PINO_ERROR ? 'error' : 'info';
  return ERROR.test(level) ? 'error' : NO_ERROR.test(level) ? 'info' : undefined;
}

function fieldsOf(record) {
  const error = record.err ?? record.error;
  const message = String(error?.message ?? record.msg ?? record.message ?? '');
  const release = record.release ?? record.version;
  return {
    at: new Date(record.time ?? record.timestamp ?? record['@timestamp']).getTime(),
    level: levelOf(record.level ?? record.severity),
    release: release == null ? null : String(release),
    environment: typeof record.environment === 'string' ? record.environment : undefined,
    // Numbers and ids would make each error a kind of its own.
    kind: [error?.type ?? error?.name, message.replace(/\b[\w-]*\d[\w-]*/g, 'N')].filter(Boolean).join(': '),
  };
}

/** Null for a line that starts like a record, and cannot be read as one. */
function read(line) {
  try {
    const fields = fieldsOf(JSON.parse(line));
    // A time in seconds would be taken for one in 1970.
    return fields.at > Date.UTC(2000) && fields.level ? fields : null;
  } catch {
    return null;
  }
}

async function* recordsIn(file) {
  // The last line may be half written, so it is left for the next call if it cannot be read.
  let isBroken = false;
  for await (const line of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
    if (!line.startsWith('{')) continue;
    if (isBroken) yield null;
    const record = read(line);
    isBroken = !record && !line.endsWith('}');
    if (!isBroken) yield record;
  }
}

async function report(files) {
  const [from, until] = [Date.parse(PRODPROOF_FROM), Date.parse(PRODPROOF_UNTIL)];
  const [groups, firstOfKind, releases] = [new Map(), new Map(), new Set()];
  let unread = 0;
  for (const file of files) {
    let lastAt;
    for await (const record of recordsIn(file)) {
      if (!record) {
        // It has no time of its own, so it goes by the record before it.
        if (lastAt === undefined || (lastAt >= from && lastAt < until)) unread += 1;
        continue;
      }
      const { at, kind, ...event } = record;
      lastAt = at;
      if (!event.release?.startsWith('prodproof-test-')) releases.add(event.release);
      if (event.level === 'error') {
        event.kind = kind;
        if (!(firstOfKind.get(kind)?.at <= at)) firstOfKind.set(kind, record);
      }
      if (at < from || at >= until) continue;
      event.time = new Date(at - (at % 1000)).toISOString();
      const key = JSON.stringify(event);
      groups.set(key, { ...event, count: (groups.get(key)?.count ?? 0) + 1 });
    }
  }
  const events = [...groups.values()];
  // Only a log that reaches back to another release can tell what is new.
  for (const event of releases.size > 1 ? events : [])
    if (event.level === 'error') event.new = firstOfKind.get(event.kind).release === event.release;
  return { protocol: 1, events, ...(unread > 0 && { incomplete: `${unread} of its records could not be read` }) };
}

const { values, positionals: files } = parseArgs({ options: { send: { type: 'boolean' } }, allowPositionals: true });
const missing = files.length === 0 ? 'the log, which is the argument' : files.find((file) => !existsSync(file));
if (missing) {
  console.error(`cannot find ${missing}`);
  process.exitCode = 1;
} else if (values.send) {
  const record = { level: 'error', time: Date.now(), release: PRODPROOF_RELEASE, msg: 'prodproof test event' };
  appendFileSync(files[0], `${JSON.stringify(record)}\n`);
} else {
  console.log(JSON.stringify(await report(files)));
}
