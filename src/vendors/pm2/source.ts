import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { quote } from '../../core/words.js';
import { shaped } from '../../kit/net/answers.js';
import type { Setup, Source } from '../../kit/source.js';
import type { Pm2Config } from './config.js';
import { askDaemon } from './daemon.js';
import { Instances } from './instances.js';
import { listShape, type Process } from './processes.js';

export function pm2Source({ name, home }: Pm2Config, image: string | undefined, id: string, setup: Setup): Source {
  const { env, dir, shared } = setup;
  const folder = home ? resolve(dir, home) : resolve(env.PM2_HOME || join(env.HOME || homedir(), '.pm2'));
  const socket = join(folder, 'rpc.sock');
  const instances = new Instances(image);
  const list = async (): Promise<Process[]> => shaped(await askDaemon(socket, setup), listShape);
  return {
    id,
    role: 'containers',
    name: `pm2 ${name}`,
    // Unlike `pm2 jlist`, it prints no environment. Any command of PM2's starts a daemon if there is none.
    reproduce: `test -S ${quote(socket)} && PM2_HOME=${quote(folder)} pm2 list`,
    async read({ notBefore }) {
      const { began, value } = await shared.recent(`pm2 ${socket}`, notBefore, list);
      const own = value.filter((process) => process.name === name);
      return { kind: 'containers', containers: instances.containersOf(own, began), began };
    },
    candidates: async () => (await list()).map((process) => `{ name: ${process.name} }`),
  };
}
