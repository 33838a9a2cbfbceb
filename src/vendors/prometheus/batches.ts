// Gathers the steps of all series into few batches: one for each process, and each time between two marks.
import { periodOf } from '../../core/facts/window.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Batch } from '../../core/observations.js';
import type { Poll } from '../../kit/source.js';
import { type PathNames, Rows } from '../../kit/traffic/rows.js';
import type { Step } from './growth.js';
import type { Followed } from './scan.js';

export class Batches {
  #pending = new Map<string, Omit<Batch, 'rows'> & { rows: Rows }>();
  #names: PathNames;

  constructor(names: PathNames) {
    this.#names = names;
  }

  rowsFor({ from, at, startedAt }: Step, { targetId, exporter }: Followed, { policy, view }: Poll): Rows {
    const stage = from === null ? 'unknown' : `${periodOf(view.marks, from)} ${at < policy.startedAt}`;
    const process = `${targetId} ${Math.round((startedAt ?? 0) / 1000)}`;
    const batch = getOrCreate(this.#pending, `${stage} ${process}`, () => ({
      process,
      // The start time of a proxy says nothing about the release behind it.
      processStartedAt: exporter.isProxy ? null : startedAt,
      from,
      to: at,
      rows: new Rows(this.#names, policy),
    }));
    batch.from = batch.from === null ? null : Math.min(batch.from, from ?? 0);
    batch.to = Math.max(batch.to, at);
    return batch.rows;
  }

  /** What has been added since the last call. A read that fails halfway loses nothing. */
  take(): Batch[] {
    const batches = [...this.#pending.values()].map((batch) => ({ ...batch, rows: batch.rows.list() }));
    this.#pending.clear();
    return batches;
  }
}
