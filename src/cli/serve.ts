import { type Loaded, warningsOf } from '../config/load.js';
import { UsageError } from '../kit/usage-error.js';
import { whole } from '../kit/values.js';
import { plain } from '../report/plain.js';
import { serve } from '../server/serve.js';
import { loadMany, NO_RELEASE } from './configs.js';
import { interruptible } from './exit.js';
import { keepHeapSmall } from './small-heap.js';

const TOKEN = 'PRODPROOF_SERVER_TOKEN';
const LOOPBACK = '127.0.0.1';
const HIGHEST_PORT = 65_535;

interface ServeFlags {
  config: string[];
  listen: string;
  out: string;
  maxRuns: string;
  after?: boolean;
}

/** It is taken out of the environment, so that no check or `after` command gets it. */
function takeToken(): string {
  const token = process.env[TOKEN]?.trim();
  delete process.env[TOKEN];
  if (!token) throw new UsageError(`${TOKEN} is not set. Make one with: openssl rand -hex 32`);
  if (!/^[\x20-\x7e]+$/.test(token))
    throw new UsageError(`${TOKEN} must be one line of ASCII, since it travels in a header`);
  return token;
}

function addressOf(listen: string): { host: string; port: number } {
  const [, inBrackets, host, port] = /^(?:(?:\[(.+)\]|([^:]*)):)?(\d+)$/.exec(listen) ?? [];
  if (!(Number(port) <= HIGHEST_PORT))
    throw new UsageError('--listen must be HOST:PORT, as in 127.0.0.1:8080, 0.0.0.0:8080 or [::1]:8080');
  return { host: inBrackets || host || LOOPBACK, port: Number(port) };
}

function filesByService(services: Loaded[]): Map<string, string> {
  const files = new Map<string, string>();
  for (const { config, file } of services) {
    const other = files.get(config.service);
    if (other)
      throw new UsageError(`${other} and ${file} are both for ${config.service}. Give each its own \`service\``);
    files.set(config.service, file ?? '');
  }
  return files;
}

export async function serveCommand({ config, listen, out, maxRuns, after = false }: ServeFlags): Promise<number> {
  keepHeapSmall();
  const [token, address] = [takeToken(), addressOf(listen)];
  const mostRuns = whole(1).safeParse(maxRuns).data;
  if (mostRuns === undefined) throw new UsageError('--max-runs must be a whole number above 0');
  const log = (line: string): void => void process.stderr.write(`${plain(line)}\n`);
  await interruptible(async (stop, killAfter) => {
    const services = await loadMany(config, { release: NO_RELEASE });
    const configs = filesByService(services);
    for (const one of services) for (const warning of warningsOf(one.config)) log(`warning: ${one.file}: ${warning}`);
    await serve({ ...address, token, configs, out, mostRuns, runAfter: after, log }, stop, killAfter);
  });
  return 0;
}
