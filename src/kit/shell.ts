// Runs a command from the config, and nothing else ever reaches a shell. Facts go in through the environment.
import { spawn } from 'node:child_process';

import type { Surroundings } from './source.js';

const KEPT_CHARS = 64_000;
const SHOWN_CHARS = 7000;
/** How long a process that the command left running may keep its output open. */
const DRAIN_MS = 200;

export interface ShellResult {
  /** Null if it did not exit by itself. */
  exitCode: number | null;
  /** Why it did not. */
  stopped?: string;
  /** The end of stdout and stderr, scrubbed. */
  output: string;
  /** With `stdoutLimitBytes`: all of stdout as it was printed, or null if that was too much. */
  stdout: string | null;
}

export interface ShellOptions {
  timeoutMs: number;
  variables: Record<string, string>;
  signal?: AbortSignal;
  /** Keeps stdout out of `output`, as data. The command is ended once it prints more than this. */
  stdoutLimitBytes?: number;
  /** Sees all of the output as it comes. */
  onOutput?(text: string): void;
}

export function runShell(
  command: string,
  { dir, env, secrets }: Surroundings,
  options: ShellOptions,
): Promise<ShellResult> {
  const variables = Object.entries(options.variables).map(([name, value]) => [name, value.replaceAll('\0', '')]);
  const grouped = process.platform !== 'win32';
  return new Promise((resolve) => {
    const child = spawn(command, {
      shell: true,
      cwd: dir,
      env: { ...env, PWD: dir, ...Object.fromEntries(variables) },
      detached: grouped,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    let output = '';
    let stopped: string | undefined;
    const { stdoutLimitBytes } = options;
    const printed: Buffer[] = [];
    let room = stdoutLimitBytes ?? 0;
    if (stdoutLimitBytes !== undefined)
      child.stdout.on('data', (chunk: Buffer) => {
        room -= chunk.length;
        if (room >= 0) printed.push(chunk);
        else stop('it printed too much');
      });
    for (const stream of stdoutLimitBytes === undefined ? [child.stdout, child.stderr] : [child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        options.onOutput?.(text);
        // Without its zero bytes, UTF-16 is text in which a secret can be found.
        output = (output + text.replaceAll('\0', '')).slice(-KEPT_CHARS);
      });
    }
    const stop = (why: string): void => {
      stopped = why;
      if (child.pid !== undefined && child.exitCode === null && child.signalCode === null)
        process.kill(grouped ? -child.pid : child.pid, 'SIGKILL');
    };
    const abort = (): void => stop('the run ended');
    const timer = setTimeout(() => stop('it ran out of time'), options.timeoutMs);
    options.signal?.addEventListener('abort', abort);
    if (options.signal?.aborted) abort();
    const finish = (exitCode: number | null, why?: string): void => {
      clearTimeout(timer);
      options.signal?.removeEventListener('abort', abort);
      const stdout = room < 0 ? null : Buffer.concat(printed).toString();
      resolve({ exitCode, stopped: why, output: secrets.scrub(output).slice(-SHOWN_CHARS), stdout });
    };
    child.on('error', (error) => finish(null, error.message));
    child.on('exit', () =>
      setTimeout(() => [child.stdout, child.stderr].map((stream) => stream.destroy()), DRAIN_MS).unref(),
    );
    child.on('close', (code, signal) =>
      finish(code, code === null ? (stopped ?? `it was ended by ${signal}`) : undefined),
    );
  });
}
