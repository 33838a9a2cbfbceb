// The errors, losses, baseline and test event of `tracker.command`.
import { randomUUID } from 'node:crypto';
import { eventsFrom } from '../../core/facts/errors.js';
import { isAccepted } from '../../core/facts/losses.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS, sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import type { Range } from '../../core/ranges.js';
import { isOurs } from '../../core/releases.js';
import { plural } from '../../core/words.js';
import { baselineSource, type PastReport } from '../../kit/baseline.js';
import { baselineOfEvents, ErrorTally, type EventRow, isOfReleaseBefore } from '../../kit/events.js';
import { SILENCE, SILENCE_ACCEPTED, silenceAfter } from '../../kit/silence.js';
import { Gap, type Poll, type Source } from '../../kit/source.js';
import { type TestEventPath, testEventReader } from '../../kit/test-event.js';
import { type Answer, HISTORY_MS, noEvents, type Program, untilNow } from './program.js';

interface WindowAnswer extends Answer {
  from: number;
  began: number;
}

/** The program's answer about the window, which all of a service's sources share. */
class WindowReader {
  #program: Program;
  #key = `command ${randomUUID()}`;
  #isChecked = false;

  constructor(program: Program) {
    this.#program = program;
  }

  async read({ policy, view, notBefore }: Poll): Promise<WindowAnswer> {
    const { setup, config } = this.#program;
    const from = eventsFrom(view.windowStart ?? policy.startedAt);
    const oldest = Math.min(notBefore, Date.now() - (config.interval ?? 0));
    const { began, value } = await setup.shared.recent(`${this.#key} ${from}`, oldest, () => this.#ask(from));
    return { ...value, from, began };
  }

  /** The day before the window. It is asked for once, and a failure is not tried again. */
  history(from: number): Promise<Answer | null> {
    return this.#program.setup.shared.once(`${this.#key} history`, () =>
      this.#program
        .ask({ from: from - HISTORY_MS, until: from })
        .catch((error) => (error instanceof Gap ? null : Promise.reject(error))),
    );
  }

  async #ask(from: number): Promise<Answer> {
    const answer = await this.#program.ask(untilNow(from));
    if (answer.rows.length > 0 && !this.#isChecked) {
      await this.#program.refuseEcho(untilNow(from));
      this.#isChecked = true;
    }
    return answer;
  }
}

/** Where the program does not say, a kind that a release before had is known. Any other may be rare and old, and stays unknown. */
async function withAges(policy: Policy, window: WindowReader, { from, rows }: WindowAnswer): Promise<EventRow[]> {
  if (!rows.some((row) => isOurs(policy, row) && row.issue?.age === 'unknown')) return rows;
  const past = (await window.history(from))?.rows ?? [];
  const known = new Set([...past, ...rows].filter((row) => isOfReleaseBefore(policy, row)).map((row) => row.issue?.id));
  return rows.map((row) =>
    row.issue?.age === 'unknown' && known.has(row.issue.id) ? { ...row, issue: { ...row.issue, age: 'known' } } : row,
  );
}

/** Requests of the last `tracker.settle` are left out, since their records may still be on the way. */
function silenceIn(
  { rows, began }: WindowAnswer,
  { policy, view: { live, lastRequestAt = 0 } }: Poll,
): string | undefined {
  // An app that is quiet otherwise may log much while it starts.
  const serving = rows.filter((row) => isOurs(policy, row) && row.from >= (live ?? Infinity));
  const times = serving.map(({ until }) => until - SECOND_MS);
  const lastAt = times.reduce((a, b) => Math.max(a, b), 0);
  return silenceAfter(times, lastAt, Math.min(lastRequestAt, began - policy.tracker.settleMs) - lastAt);
}

function readErrors({ config }: Program, window: WindowReader): Source['read'] {
  const tally = new ErrorTally();
  return async (poll) => {
    const answer = await window.read(poll);
    const { from, began, rows, testEvents } = answer;
    if (rows.length + testEvents.length === 0 && !(await window.history(from))?.rows.length) throw noEvents(from);
    const reading = tally.read(poll.policy, from, await withAges(poll.policy, window, answer));
    const lost = config.losses ? 0 : sumOf(Object.values(answer.lost ?? {}), (count) => count);
    const unread = lost > 0 ? `it reports ${plural(lost, 'lost record')}` : undefined;
    const [silence, acceptsSilence] = [silenceIn(answer, poll), isAccepted(poll.policy, SILENCE)];
    return {
      ...reading,
      began,
      stored: reading.stored + testEvents.length,
      incomplete: answer.incomplete ?? reading.incomplete ?? unread ?? (acceptsSilence ? undefined : silence),
      ...(silence && acceptsSilence && { notes: [SILENCE_ACCEPTED] }),
    };
  };
}

function readLosses({ setup }: Program, window: WindowReader): Source['read'] {
  return async (poll) => {
    const { lost, began, rows, testEvents } = await window.read(poll);
    if (!lost)
      throw new Gap('unreadable', 'its answer has no `lost`', {
        next: 'Have it print "lost": {} when nothing was lost, or remove tracker.command.losses.',
      });
    // The program does not say when they were lost. They are put at `live`, so that they count in every rate.
    const { live } = poll.view;
    const buckets = Object.entries(lost).flatMap(([why, count]) =>
      live === null ? [] : { start: live, key: `lost/${setup.secrets.scrub(why)}`, count },
    );
    const anyEvent = rows.length + testEvents.length > 0;
    return { kind: 'drops', began, stepMs: MINUTE_MS, buckets, standing: [], anyEvent };
  };
}

function testEventPath(program: Program, window: WindowReader): TestEventPath {
  return {
    send: async () => ({ sentAt: Date.now(), id: await program.sendTestEvent() }),
    async find(ids, poll) {
      const back = (await window.read(poll)).testEvents.find(({ release }) => ids.includes(release ?? ''));
      if (!back || back.isError) return back?.release ?? undefined;
      throw new Gap('misconfigured', 'it came back, but not as an error', {
        next: 'Have tracker.command.send log it at level error, and check how `run` reads levels.',
      });
    },
  };
}

async function readPast(program: Program, policy: Policy, range: Range): Promise<PastReport> {
  const { rows, incomplete } = await program.ask(range);
  if (incomplete) throw new Gap('partial', incomplete);
  return rows.length > 0
    ? baselineOfEvents(policy, range, rows)
    : { kind: 'absent', detail: 'it reports no earlier event' };
}

export function commandSources(program: Program): Source[] {
  const { config, setup, name } = program;
  const window = new WindowReader(program);
  const reproduce = program.reproduce(untilNow(Date.now() - HOUR_MS));
  const sources: Source[] = [
    { id: 'command:errors', role: 'errors', name, reproduce, read: readErrors(program, window) },
    baselineSource({
      id: 'command:baseline',
      name,
      reproduce,
      onDemand: true,
      read: (range, { policy }) => readPast(program, policy, range),
    }),
  ];
  if (config.losses)
    sources.push({ id: 'command:drops', role: 'drops', name, reproduce, read: readLosses(program, window) });
  if (config.send) {
    const read = testEventReader(testEventPath(program, window), setup.config);
    sources.push({ id: 'command:canary', role: 'canary', name: 'the test event', reproduce, read });
  }
  return sources;
}
