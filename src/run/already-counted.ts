// A source that is opened again reports its requests from the beginning: a log and Prometheus from the window's start, a
// metrics page from that of its process. What the run has counted already is taken off them.
import { addTo } from '../core/numbers.js';
import type { Batch, Histogram, Observation, Row } from '../core/observations.js';
import { countOf, isGood, isServerError, keyOf } from '../core/rows.js';
import { START_JITTER_MS } from '../kit/traffic/start-time.js';

/** A process that the run knows. A source's id for one is a place, such as Prometheus's target, and a number. */
interface Process {
  id: string;
  startedAt: number | null;
  /** The counts that have yet to be reported again. */
  owed: Map<string, number>;
  /** All that it had served. */
  total: number;
}

/** A process that a take-up first saw has the time of that in front of its id. */
const bareId = (id: string): string => id.replace(/^(\d+\/)+/, '');
const placeOf = (id: string): string => bareId(id).replace(/\d+$/, '');

const startedTogether = ({ startedAt }: Process, { processStartedAt }: Batch): boolean =>
  startedAt === null || processStartedAt === null
    ? startedAt === processStartedAt
    : Math.abs(startedAt - processStartedAt) <= START_JITTER_MS;

/**
 * Adds each new id of one read to `matches`, with null for a process that the run has not seen. Replicas start at the same
 * time, so every sure match is made before any that is less so. A wrong match would count requests twice.
 */
function recognise(batches: Batch[], known: Process[], matches: Map<string, Process | null>): void {
  const firsts = new Map<string, Batch>();
  for (const batch of batches)
    if (!matches.has(batch.process) && !firsts.has(batch.process)) firsts.set(batch.process, batch);
  if (firsts.size === 0) return;
  const places = [...firsts.keys()].map(placeOf);
  /** With no start time and no past, it is the last process that was seen in its place, whatever its number. */
  const isRenumbered = ({ process, processStartedAt, from }: Batch): boolean =>
    processStartedAt === null &&
    from === null &&
    places.indexOf(placeOf(process)) === places.lastIndexOf(placeOf(process));
  const mayMove = (batch: Batch): boolean => batch.processStartedAt !== null || isRenumbered(batch);
  const surestFirst: ((id: string, batch: Batch) => boolean)[] = [
    (id, batch) => id === batch.process && !isRenumbered(batch),
    (id, batch) => bareId(id) === bareId(batch.process) && !isRenumbered(batch),
    (id, batch) => placeOf(id) === placeOf(batch.process) && mayMove(batch),
    (_, batch) => mayMove(batch),
  ];
  const taken = new Set(matches.values());
  for (const fits of surestFirst)
    for (const [id, batch] of firsts) {
      const same = known.findLast((one) => !taken.has(one) && startedTogether(one, batch) && fits(one.id, batch));
      if (!same) continue;
      matches.set(id, same);
      taken.add(same);
      firsts.delete(id);
    }
  for (const id of firsts.keys()) matches.set(id, null);
}

/** A row's own key, and that of all rows of its kind. A path may get another name this time, and is no new request then. */
type Keys = [own: string, kind: string];

/** A batch under the id that the run knows. It has `owed` if it may hold requests that were counted before. */
interface Placed {
  batch: Batch;
  owed?: Process['owed'];
}

const totalOf = (rows: Row[]): number => countOf(rows, ({ status }) => status !== null);

/** Calls `change` for a row's count and for that of each of its buckets, and returns the row with the results. */
function mapCounts(row: Row, change: (keys: Keys, count: number) => number): Row {
  const [own, kind] = [keyOf(row), isGood(row) ? 'good' : `${row.status} ${isServerError(row)}`];
  const changed = (part: string, count: number): number => change([`${part} ${own}`, `${part} ${kind}`], count);
  const changedBuckets = (name: 'durations' | 'sizes'): Histogram | undefined => {
    const buckets = row[name]?.flatMap(([over, upTo, count]): Histogram => {
      const rest = changed(`${name} ${over} ${upTo}`, count);
      return rest > 0 ? [[over, upTo, rest]] : [];
    });
    return buckets?.length ? buckets : undefined;
  };
  const count = changed('count', row.count);
  return { ...row, count, durations: changedBuckets('durations'), sizes: changedBuckets('sizes') };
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
  const rows = batch.rows.map((row) => mapCounts(row, rest)).filter(({ count, durations }) => count > 0 || durations);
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
