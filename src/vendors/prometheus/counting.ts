// Exact counts from raw samples. `increase()` extrapolates, and misses all that a series held at its first sample.

import { periodOf } from '../../core/facts/window.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Batch } from '../../core/observations.js';
import { Gap, type Poll } from '../../kit/source.js';
import type { Signed } from '../../kit/traffic/histogram.js';
import type { PathNames } from '../../kit/traffic/rows.js';
import { Rows } from '../../kit/traffic/rows.js';
import { START_JITTER_MS } from '../../kit/traffic/start-time.js';
import type { RawSeries } from './api.js';
import { type Target, targetId } from './targets.js';

interface Last {
  at: number;
  value: number;
  startedAt: number | null;
}

interface Step {
  /** Null: since a time that is not known. */
  from: number | null;
  count: number;
}

/** What the series grew by at this sample, or null if the sample can only serve as a baseline. */
function stepOf(target: Target, last: Last | undefined, now: Last): Step | null {
  if (last) {
    // A counter can pass its old value between two scrapes, so only the start time shows every restart.
    const restarted =
      now.startedAt !== null && last.startedAt !== null && Math.abs(now.startedAt - last.startedAt) > START_JITTER_MS;
    if (restarted) return { from: Math.max(last.at, Math.min(now.at, now.startedAt ?? 0)), count: now.value };
    return { from: last.at, count: now.value >= last.value ? now.value - last.value : now.value };
  }
  const before = target.scrapeBefore(now.at);
  // A first sample only looks new after a gap in the scrapes, or after the target's labels have changed.
  if (!before) return { from: null, count: now.value };
  const isNewProcess = now.startedAt !== null && now.startedAt > before.at;
  if (isNewProcess) return { from: Math.min(now.at, now.startedAt ?? 0), count: now.value };
  return before.relabelled ? null : { from: before.at, count: now.value };
}

export class Counting {
  #last = new Map<string, Last>();
  #pending = new Map<string, Omit<Batch, 'rows'> & { rows: Rows }>();
  #names: PathNames;
  #windowStart: number;

  constructor(names: PathNames, windowStart: number) {
    this.#names = names;
    this.#windowStart = windowStart;
  }

  /** Adds the samples that are news to each of `rows`, times its sign. */
  add({ labels, samples }: RawSeries, target: Target, rows: Signed, { policy, view }: Poll): void {
    const key = JSON.stringify(labels);
    for (const [at, value] of samples) {
      const last = this.#last.get(key);
      if (last && at <= last.at) continue;
      if (!Number.isFinite(value) || value < 0)
        throw new Gap('unreadable', `a sample is ${value}, which is no count: ${key}`);
      const now = { at, value, startedAt: target.startedAt(at) };
      const step = stepOf(target, last, now);
      this.#last.set(key, now);
      if (!step || at <= this.#windowStart || (step.from !== null && step.from < this.#windowStart - START_JITTER_MS))
        continue;

      const stage = step.from === null ? 'unknown' : `${periodOf(view.marks, step.from)} ${at < policy.startedAt}`;
      const process = `${targetId(labels)} ${Math.round((now.startedAt ?? 0) / 1000)}`;
      const batch = getOrCreate(this.#pending, `${stage} ${process}`, () => ({
        process,
        processStartedAt: now.startedAt,
        from: step.from,
        to: at,
        rows: new Rows(this.#names, policy),
      }));
      batch.from = batch.from === null ? null : Math.min(batch.from, step.from ?? 0);
      batch.to = Math.max(batch.to, at);
      for (const [row, sign] of rows) batch.rows.add(row, step.count * sign);
    }
  }

  /** What has been added since the last call. A read that fails halfway loses nothing. */
  take(): Batch[] {
    const batches = [...this.#pending.values()].map((batch) => ({ ...batch, rows: batch.rows.list() }));
    this.#pending.clear();
    return batches;
  }
}
