// The log records that the app's SDK has dropped inside the window.
import type { Policy } from '../../core/policy.js';
import { LOG_COUNTERS, LostLogs } from '../../kit/traffic/lost-logs.js';
import type { Steps } from '../../kit/traffic/pacer.js';
import type { RawSeries } from './api.js';
import { Growth } from './growth.js';
import type { Scan } from './scan.js';

export class RunLogs {
  #lost: LostLogs;
  #growth: Growth;
  #windowStart: number;

  constructor(policy: Policy, windowStart: number) {
    this.#lost = new LostLogs(policy);
    this.#growth = new Growth(windowStart);
    this.#windowStart = windowStart;
  }

  /** The series of each of `LOG_COUNTERS`, in the jobs of these counters of requests. */
  read(scan: Scan, counters: RawSeries[], from: number, until: number, signal: AbortSignal): Promise<RawSeries[][]> {
    scan.addJobsOf(counters);
    return Promise.all(LOG_COUNTERS.map((name) => scan.beside(name, from, until, signal)));
  }

  *count(scan: Scan, answers: RawSeries[][]): Steps<void> {
    for (const [index, counter] of LOG_COUNTERS.entries()) {
      yield* scan.follow(answers[index] ?? [], this.#growth, ({ count, from, startedAt }, series) => {
        const release = scan.reader.releaseOf(series);
        this.#lost.add({ counter, labels: series.labels, release, count, from, startedAt }, this.#windowStart);
      });
    }
  }

  take(): ReturnType<LostLogs['take']> {
    return this.#lost.take();
  }
}
