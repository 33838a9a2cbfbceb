// The verifications that a client has started. One takes minutes, so no tool call waits for all of it.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Loaded } from '../../config/load.js';
import type { ProofDocument } from '../../core/document.js';
import { UsageError } from '../../kit/usage-error.js';
import type { Progress } from '../../run/options.js';
import { type Run, verifyAll } from '../../run/verify.js';

const MOST_RUNNING = 4;
const MOST_KEPT = 100;

export interface Started {
  id: string;
  release: string;
  progress?: Progress;
  document?: ProofDocument;
  storageProblem?: string;
  error?: unknown;
  ended: Promise<unknown>;
}

const isRunning = ({ document, error }: Started): boolean => !document && !error;

export class Runs {
  #all = new Map<string, Started>();
  #stop = new AbortController();

  /** Resolves once polling has begun, so that a wrong config or folder is this call's error. */
  async start(loaded: Loaded, run: Run): Promise<Started> {
    const { release } = loaded.config;
    const running = [...this.#all.values()].filter(isRunning);
    const same = running.find((one) => one.release === release);
    if (same) return same;
    if (running.length >= MOST_RUNNING) throw new UsageError(`${MOST_RUNNING} verifications are running already`);
    const started: Started = { id: randomUUID(), release, ended: Promise.resolve() };
    this.#all.set(started.id, started);
    for (const old of this.#all.values()) if (this.#all.size > MOST_KEPT && !isRunning(old)) this.#all.delete(old.id);
    await new Promise((begun) => {
      const onProgress = (progress: Progress): void => begun(Object.assign(started, { progress }));
      started.ended = verifyAll([loaded], { ...run, signal: this.#stop.signal, onProgress })
        .then(
          ([result]) => Object.assign(started, { document: result?.document, storageProblem: result?.storageProblem }),
          (error) => Object.assign(started, { error }),
        )
        .then(begun);
    });
    return this.get(started.id, 0);
  }

  /** The run with this id, or else the newest, once it has ended or `waitMs` have passed. */
  async get(id: string | undefined, waitMs: number): Promise<Started> {
    const started = id === undefined ? [...this.#all.values()].at(-1) : this.#all.get(id);
    if (!started) throw new UsageError('there is no such verification. Start one with start_verification');
    await Promise.race([started.ended, sleep(waitMs)]);
    if (started.error) throw started.error;
    return started;
  }

  /** Each run that is cut short still writes its gap report. */
  async close(): Promise<void> {
    this.#stop.abort('the client went away');
    await Promise.all([...this.#all.values()].map(({ ended }) => ended));
  }
}
