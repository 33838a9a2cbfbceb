// Exact counts from raw samples. `increase()` extrapolates, and misses all that a series held at its first sample.

import { periodOf } from '../../core/facts/window.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Batch } from '../../core/observations.js';
import { Gap, type Poll } from '../../kit/source.js';
import type { Signed } from '../../kit/traffic/histogram.js';
import type { PathNames } from '../../kit/traffic/rows.js';
import { Rows } from '../../kit/traffic/rows.js';
import { canHaveServed, fitsRestart, growthOf, hasCollapsed, START_JITTER_MS } from '../../kit/traffic/start-time.js';
import type { RawSeries } from './api.js';
import { type Target, targetId } from './targets.js';

interface Sample {
  at: number;
  value: number;
  startedAt: number | null;
}

interface Last extends Sample {
  /** The value from which the series has fallen, until it is back there. */
  peak?: number;
  /** Its start time is no clock: it lay well before the scrape, or was the same at the one before. */
  isSteady: boolean;
}

interface Step {
  /** Null: since a time that is not known. */
  from: number | null;
  count: number;
}

const hasMoved = (last: Sample, now: Sample, byMs: number): boolean =>
  now.startedAt !== null && last.startedAt !== null && Math.abs(now.startedAt - last.startedAt) > byMs;

function nextStep(target: Target, last: Last, now: Sample): Step {
  if (now.value >= last.value && !hasMoved(last, now, START_JITTER_MS))
    return { from: last.at, count: growthOf(last.value, now.value, last.peak) };
  const before = target.totalAt(last.at) ?? last.value;
  // A series may come back long after a restart, so what counts is how low the sum has been since.
  const after = target.leastTotal(last.at, now.at) ?? now.value;
  const startedAt = now.startedAt ?? 0;
  // A counter can pass its old value between two scrapes, so only the start time shows every restart.
  const claimsRestart = hasMoved(last, now, START_JITTER_MS) && startedAt >= last.at - START_JITTER_MS;
  if (claimsRestart && fitsRestart(before, after) && (last.isSteady || now.value < last.value))
    return { from: Math.max(last.at, Math.min(now.at, startedAt)), count: now.value };
  if (hasCollapsed(before, after) && now.value < last.value) return { from: last.at, count: now.value };
  return { from: last.at, count: growthOf(last.value, now.value, last.peak) };
}

/** Null if a series' first sample can only serve as a baseline. */
function firstStep(target: Target, now: Sample): Step | null {
  const before = target.scrapeBefore(now.at);
  // A first sample only looks new after a gap in the scrapes, or after the target's labels have changed.
  if (!before) {
    const isPossible = now.startedAt === null || canHaveServed(target.totalAt(now.at) ?? 0, now.at - now.startedAt);
    return isPossible ? { from: null, count: now.value } : null;
  }
  const isNewProcess = now.startedAt !== null && now.startedAt > before.at;
  if (isNewProcess) return { from: Math.min(now.at, now.startedAt ?? 0), count: now.value };
  return before.relabelled ? null : { from: before.at, count: now.value };
}

function remember(last: Last | undefined, now: Sample): Last {
  const isSteady =
    now.at - (now.startedAt ?? 0) > START_JITTER_MS || (last !== undefined && last.startedAt === now.startedAt);
  const peak = Math.max(last?.value ?? 0, last?.peak ?? 0);
  const isSameProcess = last !== undefined && !hasMoved(last, now, START_JITTER_MS);
  return { ...now, isSteady, peak: isSameProcess && now.value < peak ? peak : undefined };
}

/** What the samples of one series count for. */
export interface Meaning {
  rowsOf(count: number): Signed;
  /** The start time of a proxy says nothing about the release behind it. */
  isProxy: boolean;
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

  /** Adds the samples that are news to the series' rows. */
  add({ labels, samples }: RawSeries, target: Target, meaning: Meaning, { policy, view }: Poll): void {
    const key = JSON.stringify(labels);
    for (const [at, value] of samples) {
      const last = this.#last.get(key);
      if (last && at <= last.at) continue;
      if (!Number.isFinite(value) || value < 0)
        throw new Gap('unreadable', `a sample is ${value}, which is no count: ${key}`);
      const now = { at, value, startedAt: target.startedAt(at) };
      const step = last ? nextStep(target, last, now) : firstStep(target, now);
      this.#last.set(key, remember(last, now));
      if (!step || at <= this.#windowStart || (step.from !== null && step.from < this.#windowStart - START_JITTER_MS))
        continue;

      const stage = step.from === null ? 'unknown' : `${periodOf(view.marks, step.from)} ${at < policy.startedAt}`;
      const process = `${targetId(labels)} ${Math.round((now.startedAt ?? 0) / 1000)}`;
      const batch = getOrCreate(this.#pending, `${stage} ${process}`, () => ({
        process,
        processStartedAt: meaning.isProxy ? null : now.startedAt,
        from: step.from,
        to: at,
        rows: new Rows(this.#names, policy),
      }));
      batch.from = batch.from === null ? null : Math.min(batch.from, step.from ?? 0);
      batch.to = Math.max(batch.to, at);
      for (const [row, sign] of step.count > 0 ? meaning.rowsOf(step.count) : [])
        batch.rows.add(row, step.count * sign);
    }
  }

  /** What has been added since the last call. A read that fails halfway loses nothing. */
  take(): Batch[] {
    const batches = [...this.#pending.values()].map((batch) => ({ ...batch, rows: batch.rows.list() }));
    this.#pending.clear();
    return batches;
  }
}
