// Calls the user's commands. The release and the times reach them only as environment variables.
import { randomBytes } from 'node:crypto';
import { HOUR_MS } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { duration, iso, quote } from '../../core/words.js';
import { runShell } from '../../kit/shell.js';
import { Gap, type Setup } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import { type Answer, CLOCK_SLACK_MS, parseAnswer, TEST_RELEASE_PREFIX } from './answer.js';
import type { CommandConfig } from './config.js';
import { PROTOCOL } from './protocol.js';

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
