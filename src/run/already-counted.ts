// A source that is opened again reports its requests from the beginning: a log and Prometheus from the window's start, a
// metrics page from that of its process. What the run has counted already is taken off them.
import { timedIn } from '../core/durations.js';
import { isGood, isServerError } from '../core/facts/requests.js';
import { addTo, sumOf } from '../core/numbers.js';
import type { Batch, Durations, Observation, Row } from '../core/observations.js';
import { START_JITTER_MS } from '../kit/traffic/start-time.js';
import { type KnownProcess, recognise } from './same-process.js';

interface Process extends KnownProcess {
  /** The counts that have yet to be reported again. */
  owed: Map<string, number>;
  /** All that it had served. */
  total: number;
}

/** A row's own key, and that of all rows of its kind. A path may get another name this time, and is no new request then. */
type Keys = [own: string, kind: string];

/** A batch under the id that the run knows. It has `owed` if it may hold requests that were counted before. */
interface Placed {
  batch: Batch;
  owed?: Process['owed'];
}

const keysOf = (row: Row, bucket = ''): Keys => [
  `${row.status} ${row.failure} ${row.release} ${bucket} ${row.path}`,
  `${isGood(row) ? 'good' : row.status} ${bucket}`,
];

const totalOf = (rows: Row[]): number => sumOf(rows, ({ status, count }) => (typeof status === 'number' ? count : 0));

/** Calls `change` for each count in a row, and returns the row with its results. */
function mapCounts(row: Row, change: (keys: Keys, count: number) => number): Row {
  if (!row.durations) return { ...row, count: change(keysOf(row), row.count) };
  const durations: Durations = row.durations.map(([over, upTo, count]) => [
    over,
    upTo,
    change(keysOf(row, `${over}`), count),
  ]);
  return { ...row, durations: durations.filter(([, , count]) => count > 0), count: timedIn(durations) };
}

/** Takes as much off each count as is owed under the first of the keys that `keysToPay` picks. */
function pay({ batch, owed }: Placed, keysToPay: (keys: Keys) => [string, ...string[]]): Placed {
  if (!owed) return { batch };
  const rest = (keys: Keys, count: number): number => {
    const picked = keysToPay(keys);
    const paid = Math.max(0, Math.min(count, owed.get(picked[0]) ?? 0));
    for (const key of picked) addTo(owed, key, -paid);
    return count - paid;
  };
  const rows = batch.rows.map((row) => mapCounts(row, rest)).filter(({ count }) => count > 0);
  return { batch: { ...batch, rows }, owed };
}

export class AlreadyCounted {
  /** When the source was last read. What was served from then on is new. */
  readonly until: number;
  #processes: Process[] = [];
  /** The ids that the source gives its processes this time, each with the id that the run knows. */
  #known = new Map<string, Process | null>();

  /** `reads` are the source's observations so far. */
  constructor(reads: Observation[]) {
    const withBatches = reads
      .filter((seen) => seen.kind === 'requests' || seen.kind === 'gap')
      .filter(({ batches }) => batches);
    this.until = withBatches.at(-1)?.at ?? 0;
    for (const batch of withBatches.flatMap(({ batches = [] }) => batches)) {
      const process = this.#processes.find(({ id }) => id === batch.process) ?? this.#add(batch);
      process.total += totalOf(batch.rows);
      for (const row of batch.rows)
        mapCounts(row, (keys, count) => {
          for (const key of keys) addTo(process.owed, key, count);
          return count;
        });
    }
  }

  leaveOut(batches: Batch[]): Batch[] {
    const sorted = batches.toSorted((a, b) => (a.from ?? 0) - (b.from ?? 0));
    recognise(sorted, this.#processes, this.#known);
    // Prometheus reports a process's past in several batches.
    const totals = new Map<string, number>();
    for (const { process, rows } of sorted) addTo(totals, process, totalOf(rows));
    const placed = sorted.map((batch) => this.#place(batch, totals.get(batch.process) ?? 0));
    // Every row pays for itself first. Otherwise one route's new requests would pay for the old ones of the next.
    return placed.map((one) => pay(one, (keys) => keys)).map((one) => pay(one, ([, kind]) => [kind]).batch);
  }

  #add({ process, processStartedAt }: Batch): Process {
    const added = { id: process, startedAt: processStartedAt, owed: new Map<string, number>(), total: 0 };
    this.#processes.push(added);
    return added;
  }

  /** `total` is all that this read has of the batch's process. */
  #place(batch: Batch, total: number): Placed {
    const process = this.#known.get(batch.process);
    if (!process) {
      const isNew = batch.from === null && (batch.processStartedAt ?? 0) >= this.until - START_JITTER_MS;
      return { batch: { ...batch, process: `${this.until}/${batch.process}`, from: isNew ? this.until : batch.from } };
    }
    const known = { ...batch, process: process.id, from: batch.from ?? this.until };
    if ((batch.from ?? 0) >= this.until) return { batch: known };
    // Counters that are lower than before were reset, or are another replica's. They hold no old failures.
    if (batch.from === null && total < process.total)
      return { batch: { ...known, rows: batch.rows.filter(isServerError) } };
    return { batch: known, owed: process.owed };
  }
}
