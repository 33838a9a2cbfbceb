import { expect, test } from 'vitest';
import { Production } from '../support/production.js';
import { which } from '../support/programs.js';

/** Runs a command in a terminal, closes that once the run is under way, and prints the exit code. */
const CLOSE_TERMINAL = `
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
shown = b''
while b'observation' not in shown: shown += os.read(terminal, 1000)
os.close(terminal)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
`;

test('closing the terminal stores a report, and exits 129', async () => {
  const world = await Production.open();
  world.users.perTick = 0;
  const { stdout } = await world.cli(['verify'], { launcher: [which('python3'), '-c', CLOSE_TERMINAL] });
  expect([stdout, world.written()]).toEqual(['129\n', expect.stringContaining('"interrupted": "SIGHUP"')]);
});
