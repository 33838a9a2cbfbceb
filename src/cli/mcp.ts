import { once } from 'node:events';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { Runs } from '../agents/mcp/runs.js';
import { createServer } from '../agents/mcp/server.js';
import type { Loaded } from '../config/load.js';
import { loadOne, NO_RELEASE } from './configs.js';
import { interruptible } from './exit.js';
import { keepHeapSmall } from './small-heap.js';

export async function mcpCommand({
  config,
  out,
  allowLoopback,
}: {
  config?: string;
  out: string;
  allowLoopback?: boolean;
}): Promise<number> {
  keepHeapSmall();
  // The config is read at each call, so that its mistakes reach the agent as the tool's answer.
  const load = (release: string | undefined): Promise<Loaded> =>
    loadOne(config, { release: release ?? NO_RELEASE }, { withoutSecrets: release === undefined });
  const runs = new Runs(out);
  const { signalCode } = await interruptible(async (signal) => {
    serveStdio(() => createServer({ load, config, out, allowLoopback }, runs));
    const left = Promise.race([once(process.stdin, 'end'), once(process.stdin, 'close'), once(signal, 'abort')]);
    // A folder that cannot be read is the error of the first call that needs it.
    runs.takeUpAbandoned().catch(() => {});
    await left;
    await runs.close();
  });
  return signalCode ?? 0;
}
