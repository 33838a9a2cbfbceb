// Runs the config's `after` for each verdict, in whichever process the run ends, and keeps what it says.
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../kit/usage-error.js';
import type { Result } from '../run/verify.js';
import { AFTER_LOG } from '../store/layout.js';
import { callWebhook, runAfterCommand } from './after.js';
import { plain } from './plain.js';

export class AfterActions {
  #actions: Promise<unknown>[] = [];
  #reportOnly: boolean;
  #stop: AbortSignal;
  #toFile: boolean;

  /** `stop` kills a command. With `toFile`, what they say goes into the run's folder, since nobody reads stderr. */
  constructor(reportOnly: boolean, stop: AbortSignal, toFile: boolean) {
    this.#reportOnly = reportOnly;
    this.#stop = stop;
    this.#toFile = toFile;
  }

  /** A rollback starts as soon as its own document is on disk, whatever other services are waiting for. */
  start(result: Result): void {
    for (const action of [runAfterCommand(result, this.#reportOnly, this.#stop), callWebhook(result)]) {
      const said = action
        .catch((error) => [`warning: an after action failed: ${messageOf(error)}`])
        .then((lines) => lines.map((line) => `${plain(line)}\n`).join(''));
      this.#actions.push(said.then((text) => this.#say(result, text)));
    }
  }

  async #say({ folder }: Result, text: string): Promise<void> {
    if (!this.#toFile) process.stderr.write(text);
    else if (text !== '') await appendFile(join(folder, AFTER_LOG), text);
  }

  finished(): Promise<unknown> {
    return Promise.allSettled(this.#actions);
  }
}
