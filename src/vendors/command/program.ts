// Calls the user's commands, and turns what they print into rows of events or a gap. The release and the times reach them
// only as environment variables.
import { createHash, randomBytes } from 'node:crypto';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import type { Issue } from '../../core/observations.js';
import type { Range } from '../../core/ranges.js';
import { duration, iso, quote } from '../../core/words.js';
import { type EventRow, secondsAround } from '../../kit/events.js';
import { isTree, jsonOf } from '../../kit/json.js';
import { excerpt } from '../../kit/net/answers.js';
import { runShell } from '../../kit/shell.js';
import { Gap, type Setup } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import { answerSchema, type CommandConfig, ERROR_LEVELS, PROTOCOL, type PrintedEvent } from './config.js';

/** The test event is a record of a made-up release, so the program needs no second query to find it. */
const TEST_RELEASE_PREFIX = 'prodproof-test-';
/** How far the app's clock may be ahead. */
const CLOCK_SLACK_MS = MINUTE_MS;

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

export const noEvents = (since: number): Gap =>
  new Gap('no_match', `it reports no event of any release or level since ${iso(since)}, so its zero proves nothing`, {
    next: 'Check its query and its source. It must report info records too, and the app must log one when it starts.',
  });

const ANSWER_LIMIT_BYTES = 16 * MB;
/** The shell's codes for a program that is not executable, and for one that it cannot find. */
const CANNOT_START = [126, 127];
/** How far back to look for a sign that the program works, and for kinds of error that are not new. */
export const HISTORY_MS = 24 * HOUR_MS;

const madeUpRelease = (): string => `${TEST_RELEASE_PREFIX}${randomBytes(6).toString('hex')}`;

/** From `from` up to now, also by a clock that is a little ahead. */
export const untilNow = (from: number): Range => ({ from, until: Date.now() + CLOCK_SLACK_MS });

export class Program {
  readonly config: CommandConfig;
  readonly setup: Setup;

  constructor(config: CommandConfig, setup: Setup) {
    this.config = config;
    this.setup = setup;
  }

  get name(): string {
    return `the command ${this.config.run}`;
  }

  /** A shell command that asks as we do. */
  reproduce(range: Range): string {
    const variables = Object.entries(this.#variables(this.setup.config.release, range));
    return `${variables.map(([name, value]) => `${name}=${quote(value)}`).join(' ')} sh -c ${quote(this.config.run)}`;
  }

  async ask(range: Range, release = this.setup.config.release): Promise<Answer> {
    const printed = await this.#call('run', this.#variables(release, range));
    return parseAnswer(printed, this.config.environment, Date.now());
  }

  /** Returns the release under which the test event was logged. */
  async sendTestEvent(): Promise<string> {
    const release = madeUpRelease();
    await this.#call('send', this.#variables(release));
    return release;
  }

  /** A program that puts the release it is asked about on its events would show any release as deployed. */
  async refuseEcho(range: Range): Promise<void> {
    const release = madeUpRelease();
    if ((await this.ask(range, release)).testEvents.some((row) => row.release === release))
      throw new Gap('misconfigured', 'it reports events of a release that never existed', {
        next: "Have it take each event's release from the record, not from PRODPROOF_RELEASE.",
      });
  }

  #variables(release: string, range?: Range): Record<string, string> {
    return {
      PRODPROOF_PROTOCOL: String(PROTOCOL),
      PRODPROOF_SERVICE: this.setup.config.service,
      PRODPROOF_ENVIRONMENT: this.config.environment,
      PRODPROOF_RELEASE: release,
      ...(range && { PRODPROOF_FROM: iso(range.from), PRODPROOF_UNTIL: iso(range.until) }),
    };
  }

  async #call(key: 'run' | 'send', variables: Record<string, string>): Promise<string> {
    const { timeout: timeoutMs, [key]: command = '' } = this.config;
    const { exitCode, stopped, output, stdout } = await runShell(command, this.setup, {
      timeoutMs,
      variables,
      signal: this.setup.shared.signal,
      stdoutLimitBytes: ANSWER_LIMIT_BYTES,
    });
    if (stdout === null)
      throw new Gap('too_large', `it printed more than the limit of ${ANSWER_LIMIT_BYTES / MB} MB`, {
        next: 'Have it group events that are alike, with `count`.',
      });
    if (exitCode === 0) return stdout;
    if (exitCode === null)
      throw new Gap('unreachable', `it did not finish: ${stopped}`, {
        next: `Run it by hand. If it needs more than ${duration(timeoutMs)}, raise tracker.command.timeout.`,
      });
    const lastWords = output.trim().split('\n').slice(-3).join(' ').replace(/\s+/g, ' ');
    const detail = `it exited with ${exitCode}${lastWords && `: ${lastWords}`}`;
    throw CANNOT_START.includes(exitCode)
      ? new Gap('misconfigured', detail, {
          next: `Correct tracker.command.${key}. It starts from the config file's folder, and must be executable.`,
        })
      : new Gap('unreachable', detail, { next: 'Run it by hand, and fix what it says.' });
  }
}
