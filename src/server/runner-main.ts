// Where the runner's thread starts.
import { parentPort, workerData } from 'node:worker_threads';
import type { News, Order } from './messages.js';
import { Runner } from './runner.js';

const tell = (news: News): void => parentPort?.postMessage(news);
const runner = new Runner(workerData, tell);

parentPort?.on('message', async (order: Order) => {
  if (order.kind === 'start') await runner.start(order);
  else if (order.kind === 'kill-after') runner.killAfter();
  else await runner.handBack().then(() => tell({ kind: 'stopped' }));
});
await runner.takeUpAbandoned();
