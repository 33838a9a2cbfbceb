// Turns an SDK's envelope into rows of the embedded tracker.
import { gunzipSync } from 'node:zlib';
import { SECOND_MS } from '../core/numbers.js';
import type { TrackerData } from './tracker-data.js';

interface EventItem {
  event_id: string;
  timestamp?: number;
  release?: string;
  environment?: string;
  level?: string;
  message?: string;
  exception?: { values: { type: string; value: string }[] };
}

interface SessionsItem {
  attrs: object;
  aggregates: { started: string; exited?: number; errored?: number; crashed?: number }[];
}

function ingestEvent(data: TrackerData, item: EventItem): boolean {
  const { event_id: id, timestamp, release, environment, level, message, exception } = item;
  const thrown = exception?.values.at(-1);
  const title = thrown ? `${thrown.type}: ${thrown.value}` : String(message);
  return data.addEvent({ id, release, environment, level, title, at: timestamp ? timestamp * SECOND_MS : Date.now() });
}

function ingestSessions(data: TrackerData, { attrs, aggregates }: SessionsItem): void {
  for (const { started, exited: healthy, errored, crashed } of aggregates) {
    for (const [status, quantity] of Object.entries({ healthy, errored, crashed })) {
      if (quantity) data.add('sessions', { ...attrs, 'session.status': status, quantity, at: Date.parse(started) });
    }
  }
}

/** Returns whether all of the envelope was accepted. */
export function ingest(data: TrackerData, body: Buffer, encoding: string | undefined): boolean {
  const [, ...lines] = String(encoding === 'gzip' ? gunzipSync(body) : body)
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  let accepted = true;
  for (let index = 0; index + 1 < lines.length; index += 2) {
    const [{ type }, item] = [lines[index], lines[index + 1]];
    if (type === 'event') accepted = ingestEvent(data, item) && accepted;
    if (type === 'sessions') ingestSessions(data, item);
    if (type === 'client_report')
      for (const lost of item.discarded_events) data.add('outcomes', { outcome: 'client_discard', ...lost });
  }
  return accepted;
}
