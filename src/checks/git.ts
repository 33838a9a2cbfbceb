import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { MB } from '../kit/text-input.js';
import { messageOf, UsageError } from '../kit/usage-error.js';

const TIMEOUT_MS = 15_000;
const OUTPUT_LIMIT_BYTES = 64 * MB;

/** Git's output. Throws a `UsageError` with git's own first line. */
export async function git(folder: string, args: string[], input = ''): Promise<string> {
  const running = promisify(execFile)('git', args, { cwd: folder, timeout: TIMEOUT_MS, maxBuffer: OUTPUT_LIMIT_BYTES });
  running.child.stdin?.on('error', () => {}).end(input);
  try {
    return (await running).stdout;
  } catch (error) {
    const [reason] = ((error as { stderr?: string }).stderr || messageOf(error)).split('\n');
    throw new UsageError(`git ${args[0]}: ${reason}`);
  }
}

/** For a command that takes `-z`. */
export const gitList = async (folder: string, command: string, ...args: string[]): Promise<string[]> =>
  (await git(folder, [command, '-z', ...args])).split('\0').filter(Boolean);
