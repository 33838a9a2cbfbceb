// Preloaded into each thread of a process. On SIGUSR2, each collects its garbage and appends the size of the data that it
// still holds to HEAP_LOG. Compiled code is left out: it grows until V8 has optimized every function that is in use.
import { appendFileSync } from 'node:fs';
import { getHeapCodeStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { BroadcastChannel, isMainThread } from 'node:worker_threads';

function log() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc(); gc()');
  const { heapUsed, external } = process.memoryUsage();
  const { code_and_metadata_size: compiled, bytecode_and_metadata_size: bytecode } = getHeapCodeStatistics();
  appendFileSync(process.env.HEAP_LOG, `${heapUsed + external - compiled - bytecode}\n`);
}

const threads = new BroadcastChannel('heap').unref();
threads.onmessage = log;
if (isMainThread) process.on('SIGUSR2', () => threads.postMessage('log') ?? log());
