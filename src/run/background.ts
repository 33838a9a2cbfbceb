// Starts a process of its own for a run, which outlives the caller and its terminal.
import { fork } from 'node:child_process';
import { z } from 'zod';
import { UsageError } from '../kit/usage-error.js';

const MAIN = new URL('../cli/main.js', import.meta.url);
const IN_BACKGROUND = 'PRODPROOF_IN_BACKGROUND';

const messageSchema = z.union([
  z.object({ runs: z.array(z.string()) }),
  z.object({ error: z.string(), isUsage: z.boolean() }),
]);

/** Whether this process was started by `startInBackground`. A command that it runs in turn was not. */
export const isInBackground = (): boolean =>
  process.env[IN_BACKGROUND] === String(process.ppid) && process.send !== undefined;

/** Tells the starter that these runs are on disk, or why they are not. */
export function tellStarter(message: z.infer<typeof messageSchema>): Promise<unknown> {
  return new Promise((told) => (process.connected ? process.send?.(message, told) : told(null)));
}

/** Runs `prodproof ARGS`, and resolves to the names of its runs as soon as no kill could lose them. */
export function startInBackground(args: string[]): Promise<string[]> {
  const child = fork(MAIN, args, {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    env: { ...process.env, [IN_BACKGROUND]: String(process.pid) },
  });
  child.unref();
  return new Promise<string[]>((resolve, reject) => {
    child.once('message', (data) => {
      const message = messageSchema.parse(data);
      if ('runs' in message) resolve(message.runs);
      else reject(message.isUsage ? new UsageError(message.error) : new Error(message.error));
    });
    child.once('error', reject);
    child.once('disconnect', () => reject(new Error('the process for the run ended before it had begun')));
  }).finally(() => child.connected && child.disconnect());
}
