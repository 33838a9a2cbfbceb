import { parseArgs } from 'node:util';
import { answerHook } from '../agents/hook/hook.js';
import { MB, readText } from '../kit/text-input.js';
import { messageOf } from '../kit/usage-error.js';

const INPUT_LIMIT_BYTES = 5 * MB;

/** Always exits 0 with JSON: to an agent, exit 2 means "block", and a hook that is broken must not trap it. */
export async function hookCommand(args: string[]): Promise<number> {
  let answer = {};
  try {
    const { values } = parseArgs({ args, options: { out: { type: 'string' }, 'allow-loopback': { type: 'boolean' } } });
    const input = process.stdin.isTTY ? '' : await readText('stdin', INPUT_LIMIT_BYTES, { stream: process.stdin });
    answer = await answerHook(input, { out: values.out, allowLoopback: values['allow-loopback'] });
  } catch (error) {
    process.stderr.write(`prodproof hook: ${messageOf(error)}\n`);
  }
  process.stdout.write(`${JSON.stringify(answer)}\n`);
  return 0;
}
