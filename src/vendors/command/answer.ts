// From what the program printed to rows of events, or to the gap that it is.
import { createHash } from 'node:crypto';
import { MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import type { Issue } from '../../core/observations.js';
import { iso } from '../../core/words.js';
import { type EventRow, secondsAround } from '../../kit/events.js';
import { isTree, jsonOf } from '../../kit/json.js';
import { excerpt } from '../../kit/net/answers.js';
import { Gap } from '../../kit/source.js';
import { answerSchema, ERROR_LEVELS, PROTOCOL, type PrintedEvent } from './protocol.js';

/** The test event is a record of a made-up release, so the program needs no second query to find it. */
export const TEST_RELEASE_PREFIX = 'prodproof-test-';
/** How far the app's clock may be ahead. */
export const CLOCK_SLACK_MS = MINUTE_MS;

export interface Answer {
  /** The app's events. */
  rows: EventRow[];
  testEvents: EventRow[];
  incomplete?: string;
  lost?: Record<string, number>;
}

const unreadable = (detail: string): Gap =>
  new Gap('unreadable', detail, {
    next: `Have it print one JSON object, as in {"protocol":${PROTOCOL},"events":[…]}, and all else on stderr. The package's config/command.schema.json describes it.`,
  });

/** The id is a hash, since ids are stored as they are and a kind may hold a secret. */
function issueOf({ kind, link, new: isNew }: PrintedEvent): Issue | undefined {
  if (!kind && isNew === undefined) return undefined;
  const title = kind || (isNew ? 'new errors' : 'known errors');
  const id = createHash('sha256').update(title).digest('hex').slice(0, 8);
  return { id, alias: title, title, link, age: isNew === undefined ? 'unknown' : isNew ? 'new' : 'known' };
}

function rowOf(event: PrintedEvent, environment: string): EventRow {
  const isError = ERROR_LEVELS.some((level) => level === event.level);
  return {
    ...secondsAround(Date.parse(event.time), (event.seconds ?? 0) * SECOND_MS),
    release: event.release || null,
    environment: event.environment || environment,
    isError,
    count: event.count ?? 1,
    issue: isError ? issueOf(event) : undefined,
  };
}

export function parseAnswer(text: string, environment: string, now: number): Answer {
  if (text.trim() === '') throw unreadable('it printed nothing');
  const printed = jsonOf(text);
  if (!isTree(printed)) throw unreadable(`it printed no JSON object, but: ${excerpt(text)}`);
  if (typeof printed.protocol === 'number' && printed.protocol !== PROTOCOL)
    throw unreadable(`it speaks protocol ${printed.protocol}, and this prodproof knows only ${PROTOCOL}`);
  const { data, error } = answerSchema.safeParse(printed);
  if (!data)
    throw unreadable(`its answer is wrong at "${error.issues[0]?.path.join('.')}": ${error.issues[0]?.message}`);

  const all = data.events.map((event) => rowOf(event, environment)).filter(({ count }) => count > 0);
  // Such errors would lie after the requests that they are set against, and be left out of the rate.
  const early = all.find(({ from }) => from > now + CLOCK_SLACK_MS);
  if (early)
    throw new Gap('unreadable', `it reports an event at ${iso(early.from)}, which is still to come`, {
      next: "Check the time zone of its times, and the app's clock.",
    });
  const isTest = ({ release }: EventRow): boolean => release?.startsWith(TEST_RELEASE_PREFIX) ?? false;
  return {
    rows: all.filter((row) => !isTest(row)),
    testEvents: all.filter(isTest),
    incomplete: data.incomplete,
    lost: data.lost,
  };
}
