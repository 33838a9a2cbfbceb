// What a command does once a run has its verdict: the config's `after`, whichever process the run ends in.
import { appendFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf } from '../kit/usage-error.js';
import { callWebhook, runAfterCommand } from '../report/after.js';
import { plain } from '../report/plain.js';
import type { Result } from '../run/verify.js';
import { AFTER_LOG } from '../store/layout.js';
import type { PublishFlags } from './publish.js';

export interface AfterFlags extends PublishFlags {
  reportOnly?: boolean;
}

/** The flags as they are kept with a run. A Pushgateway's URL is kept only if it has no credentials or query. */
export function keptFlags({
  html,
  junit,
  metrics,
  pushgateway,
  reportOnly = false,
}: AfterFlags): Record<string, string | boolean> {
  const files = Object.entries({ html, junit, metrics }).flatMap(([name, file]) =>
    file === undefined ? [] : [[name, resolve(file)]],
  );
  return {
    runAfter: true,
    reportOnly,
    ...Object.fromEntries(files),
    ...(pushgateway && !/[@?]/.test(pushgateway) && { pushgateway }),
  };
}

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
