// Calls the server at a steady rate, from a thread of its own, so that the stand-ins' work is not in the timings.
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { ask } from './serving.mjs';

const { url, runs, perSecond, seconds } = workerData;

const CALLS = [
  ({ wanted }) => ask(url, '/v1/verifications', wanted),
  ({ id }) => ask(url, `/v1/verifications/${id}`),
  ({ wanted: { key, ...metadata } }) =>
    ask(url, '/v1/flagger/rollback', { phase: 'Progressing', checksum: key, metadata }),
];

async function timed(call) {
  const began = performance.now();
  await call();
  return performance.now() - began;
}

const [answers, pages, began] = [[], [], performance.now()];
// A call does not wait for the one before, so a stall shows in every call that it holds up.
for (let index = 0; index < perSecond * seconds; index += 1) {
  await sleep(Math.max(0, began + (index * 1000) / perSecond - performance.now()));
  answers.push(timed(() => CALLS[index % CALLS.length](runs[index % runs.length])));
  if (index % (5 * perSecond) === 0) pages.push(timed(() => Promise.all([ask(url, '/'), ask(url, '/metrics')])));
}
parentPort.postMessage({ answers: await Promise.all(answers), pages: await Promise.all(pages) });
