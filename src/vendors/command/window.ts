// The program's answer about the window, which all of a service's sources share, and its controls.
import { randomUUID } from 'node:crypto';
import { eventsFrom } from '../../core/facts/errors.js';
import { iso } from '../../core/words.js';
import { Gap, type Poll } from '../../kit/source.js';
import type { Answer } from './answer.js';
import { HISTORY_MS, type Program, untilNow } from './program.js';

export interface WindowAnswer extends Answer {
  from: number;
  began: number;
}

export const noEvents = (since: number): Gap =>
  new Gap('no_match', `it reports no event of any release or level since ${iso(since)}, so its zero proves nothing`, {
    next: 'Check its query and its source. It must report info records too, and the app must log one when it starts.',
  });

export class WindowReader {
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
