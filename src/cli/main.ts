#!/usr/bin/env node
import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { UsageError } from '../kit/usage-error.js';
import { plain } from '../report/plain.js';
import { EXIT } from './exit.js';

async function run(argv: string[]): Promise<number> {
  try {
    // The hook runs after every message of an agent, so it does without the command-line library.
    const [command, ...rest] = argv;
    if (command === 'hook' && !rest.some((word) => ['install', 'uninstall', 'help', '--help', '-h'].includes(word)))
      return await (await import('./hook.js')).hookCommand(rest);
    return await (await import('./program.js')).runProgram(argv);
  } catch (error) {
    const usage = error instanceof UsageError;
    const text = usage
      ? error.message
      : `prodproof itself broke. This says nothing about the release.\n${(error as Error)?.stack ?? error}`;
    if (process.connected)
      await (await import('../run/background.js')).tellStarter({
        error: usage ? text : String((error as Error)?.stack),
        isUsage: usage,
      });
    process.stderr.write(
      `${text
        .split('\n')
        .map((line) => `${usage ? 'error: ' : ''}${plain(line)}`)
        .join('\n')}\n`,
    );
    return usage ? EXIT.usage : EXIT.broken;
  }
}

const terminals = [0, 1, 2].filter(isatty);
const streams = [process.stdout, process.stderr];
// A reader that goes away, as `head` or a closed terminal does, must not cost the run its document.
for (const stream of streams) stream.on('error', () => {});
const code = await run(process.argv.slice(2));
// A name look-up that hangs cannot be cancelled, and would keep the process past its timeout.
await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write('', flushed))));
// On exit Node restores each open terminal's settings, and aborts if the terminal has gone away.
for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
process.exit(code);
