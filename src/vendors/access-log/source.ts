// An access log as a source of traffic. The run, its baseline and a backtest are cursors over different ranges.
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { quote } from '../../core/words.js';
import { Gap, type Poll, type Setup } from '../../kit/source.js';
import { PathNames } from '../../kit/traffic/rows.js';
import type { Cursor, RowsReport, Span, TrafficSource } from '../../kit/traffic/source.js';
import { codeOf, messageOf } from '../../kit/usage-error.js';
import type { AccessLogConfig } from './config.js';
import { Follower } from './follower.js';
import { logParser } from './parse.js';
import { type Log, LogReader, type Moment } from './reader.js';
import { extentOf } from './rotated.js';
import type { Choice } from './services.js';

/** Lines are only roughly in order, so reading starts this long before a range. */
const EARLY_MS = MINUTE_MS;
/** A line can come this long after later ones: it waited in a buffer, or is stamped with the start of a long request. */
const LATE_MS = 10 * MINUTE_MS;
/** A read ends at the first of these, so that a run can report on a long backlog and a backtest needs little memory. */
const PIECE = { ms: 5000, rowsOfRun: 100_000, linesOfPast: 4000 };
/** How long a baseline waits for the run's probes to show which service is the one to verify. */
const CHOICE = { waitMs: 5000, stepMs: 100 };

function throwAsGap(error: unknown): never {
  if (error instanceof Gap || !codeOf(error)) throw error;
  if (codeOf(error) !== 'EACCES') throw new Gap('unreadable', messageOf(error));
  throw new Gap('denied', messageOf(error), {
    next: 'Let this user read the log. On Debian, add it to the group adm.',
    question: 'Can this user be allowed to read the access log?',
  });
}

/** The run's latest choice of service in each log that it reads. */
type RunChoices = Map<string, Choice | undefined>;

class LogCursor implements Cursor {
  #path: string;
  #span: Span;
  #choices: RunChoices;
  #reader: LogReader;
  #follower: Follower;
  #through: number;
  /** When the last read of a run began that got to the end of the log. */
  #caughtUpAt = 0;
  #waitedMs = 0;

  constructor(file: string, log: Log, span: Span, reader: LogReader, choices: RunChoices) {
    this.#path = log.path;
    this.#span = span;
    this.#choices = choices;
    this.#reader = reader;
    this.#follower = new Follower(file, { from: span.from - EARLY_MS, until: span.until + LATE_MS }, reader.timeOf);
    this.#through = span.from;
    if (span.until === Infinity) choices.set(log.path, undefined);
  }

  close(): Promise<void> {
    return this.#follower.close();
  }

  async read({ view, signal }: Poll): Promise<RowsReport> {
    const { from, until } = this.#span;
    const [reader, began, isRun] = [this.#reader, Date.now(), until === Infinity];
    const moment: Moment = {
      from: isRun ? (view.windowStart ?? from) : from,
      // A run takes a late line whenever it comes.
      closedUntil: isRun ? -Infinity : this.#through,
      marks: view.marks,
      writtenAfter: this.#caughtUpAt,
      readAt: began,
    };
    let lines = 0;
    const add = (text: string | null, start?: string): void => {
      lines += 1;
      reader.add(text, start, moment);
    };
    const isFull = (): boolean =>
      isRun ? reader.requests.newRows > PIECE.rowsOfRun : lines > PIECE.linesOfPast || this.#completeUntil() >= until;
    const mustPause = (): boolean => signal.aborted || Date.now() - began > PIECE.ms || isFull();
    const caughtUp = await this.#follower.read(add, mustPause, () => reader.forgetTimes()).catch(throwAsGap);
    if (caughtUp && isRun) this.#caughtUpAt = began;
    const end = isRun ? began : until;
    const through = caughtUp ? end : Math.min(end, Math.max(this.#through, this.#completeUntil()));
    this.#through = through;

    const { mismatch } = reader;
    const found = isRun
      ? reader.takeForRun(this.#chooseForRun(view.live ?? moment.from), moment.from, view.live)
      : reader.takePast(await this.#chooseForPast(signal), through);
    // A new service has no past in a shared log.
    if (mismatch && through >= until) return { kind: 'absent', detail: mismatch };
    return { kind: 'requests', ...found, through, notes: [...found.notes, ...this.#follower.notes] };
  }

  /** No line that has yet to be read is from before this time, which is the end of a step. */
  #completeUntil(): number {
    const { stepMs } = this.#span;
    return Math.floor((Math.min(this.#reader.reachedAt, this.#follower.nextFileAt) - LATE_MS) / stepMs) * stepMs;
  }

  #chooseForRun(since: number): Choice | undefined {
    const choice = this.#reader.requests.services?.chooseByProbes(since);
    this.#choices.set(this.#path, choice);
    return choice;
  }

  /** What the run counts in any of the logs, since its probes may reach only one of several proxies. */
  #runChoice(): Choice | undefined {
    const all = [...this.#choices.values()].filter((choice) => choice !== undefined);
    const shown = all.filter(({ isShown }) => isShown);
    const names = (shown.length > 0 ? shown : all).flatMap((choice) => choice.names);
    return names.some(Boolean) ? { names, isShown: shown.length > 0 } : undefined;
  }

  async #chooseForPast(signal: AbortSignal): Promise<Choice | undefined> {
    const { services, counted } = this.#reader.requests;
    const mustWait = (): boolean =>
      this.#choices.size > 0 && !this.#runChoice()?.isShown && services?.areSeveral === true && !signal.aborted;
    for (; this.#waitedMs < CHOICE.waitMs && mustWait(); this.#waitedMs += CHOICE.stepMs) await sleep(CHOICE.stepMs);
    return services?.chooseLike(this.#runChoice(), counted, this.#through >= this.#span.until);
  }
}

export function accessLogSources(config: AccessLogConfig, { dir, config: settings }: Setup): TrafficSource[] {
  const choices: RunChoices = new Map();
  let names: PathNames | undefined;
  return config.path.map((path, index) => {
    const [file, log] = [resolve(dir, path), { path, config, settings }];
    return {
      id: `log:${index}`,
      name: path,
      reproduce: `tail -n 20 ${quote(file)}`,
      past: { name: path, reproduce: `head -n 20 ${config.path.map((one) => quote(resolve(dir, one))).join(' ')}` },
      extent: (signal) => extentOf(file, logParser(config, settings.traffic).timeOf, signal).catch(throwAsGap),
      open(span: Span, policy: Policy) {
        names ??= new PathNames(policy);
        return new LogCursor(file, log, span, new LogReader(log, span, policy, names), choices);
      },
    };
  });
}
