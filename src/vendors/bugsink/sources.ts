import { eventsFrom } from '../../core/facts/errors.js';
import { MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { type Range, since } from '../../core/ranges.js';
import { plural } from '../../core/words.js';
import { baselineSource, type PastReport } from '../../kit/baseline.js';
import { baselineOfEvents, ErrorTally } from '../../kit/events.js';
import { shown } from '../../kit/net/agents.js';
import { Gap, type Source } from '../../kit/source.js';
import { sendTestEvent, type TestEventPath, testEventReader } from '../../kit/test-event.js';
import type { BugsinkApi } from './api.js';
import { EventReader } from './reader.js';

/** Little enough that the first errors of a flood are judged soon. */
const FOR_A_READ = { calls: 60, ms: 3 * SECOND_MS };
const FOR_THE_PAST = { calls: 2000, ms: MINUTE_MS };
/** How far Bugsink's clock may be behind, and how many of the newest issues may hold the test event. */
const TEST_EVENT_SEARCH = { slackMs: MINUTE_MS, issues: 5 };

const describeEvicted = (count: number): string =>
  `Bugsink has deleted ${plural(count, 'event')} of this time, to stay within the project's retention`;

function readErrors(api: BugsinkApi): Source['read'] {
  const [reader, tally] = [new EventReader(api), new ErrorTally()];
  return async ({ policy, view }) => {
    const from = eventsFrom(view.windowStart ?? policy.startedAt);
    const { rows, listed, incomplete, evicted } = await reader.read(since(from), FOR_A_READ);
    const reading = tally.read(policy, from, rows);
    const deleted = evicted > 0 ? describeEvicted(evicted) : undefined;
    return { ...reading, stored: listed.length, incomplete: incomplete ?? deleted ?? reading.incomplete };
  };
}

async function readPast(reader: EventReader, policy: Policy, range: Range): Promise<PastReport> {
  const { rows, incomplete, evicted } = await reader.read(range, FOR_THE_PAST);
  if (incomplete) throw new Gap('partial', incomplete, { next: 'Shorten compare.lookback.' });
  const notes = [`${describeEvicted(evicted)}, so the baseline may be too low`];
  return { ...baselineOfEvents(policy, range, rows), ...(evicted > 0 && { notes }) };
}

/** The project's key at the configured address. The DSN's own is the server's setting, which may not reach it from here. */
async function dsnOf(api: BugsinkApi): Promise<string | undefined> {
  const { id, dsn } = await api.project();
  if (!dsn) return undefined;
  const url = new URL(shown(`${api.config.url}/${id}`));
  url.username = new URL(dsn).username;
  return url.href;
}

function testEventPath(api: BugsinkApi): TestEventPath {
  return {
    async send() {
      const dsn = await dsnOf(api);
      return dsn ? sendTestEvent(api, dsn) : { unavailable: "the token cannot read the project's DSN" };
    },
    async find(ids, { policy }) {
      const candidates = (await api.issues()).items
        .filter((issue) => issue.last_seen >= policy.startedAt - TEST_EVENT_SEARCH.slackMs)
        .filter((issue) => issue.calculated_value.startsWith('prodproof test event'))
        .slice(0, TEST_EVENT_SEARCH.issues);
      const pages = await Promise.all(candidates.map(({ id }) => api.events(id)));
      const arrived = pages.flatMap(({ items }) => items.map((event) => event.event_id.replaceAll('-', '')));
      return ids.find((id) => arrived.includes(id));
    },
  };
}

export function bugsinkSources(api: BugsinkApi): Source[] {
  const { name, reproduce, setup } = api;
  const past = new EventReader(api);
  return [
    { id: 'bugsink:errors', role: 'errors', name, reproduce, read: readErrors(api) },
    {
      ...{ id: 'bugsink:canary', role: 'canary', name: 'the test event', reproduce },
      read: testEventReader(testEventPath(api), setup.config),
    },
    baselineSource({
      ...{ id: 'bugsink:baseline', name, reproduce, onDemand: true },
      read: (range, { policy }) => readPast(past, policy, range),
    }),
  ];
}
