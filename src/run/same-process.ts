// Tells which of the processes that a run knows a newly opened source means. A wrong match would count requests twice.
// A source's id for a process is a place, such as Prometheus's target, and a number. A metrics page counts from one again.
import type { Batch } from '../core/observations.js';
import { START_JITTER_MS } from '../kit/traffic/start-time.js';

export interface KnownProcess {
  id: string;
  startedAt: number | null;
}

/** A process that a take-up first saw has the time of that in front of its id. */
const bareId = (id: string): string => id.replace(/^(\d+\/)+/, '');
const placeOf = (id: string): string => bareId(id).replace(/\d+$/, '');

const startedTogether = ({ startedAt }: KnownProcess, { processStartedAt }: Batch): boolean =>
  startedAt === null || processStartedAt === null
    ? startedAt === processStartedAt
    : Math.abs(startedAt - processStartedAt) <= START_JITTER_MS;

/**
 * Adds each new id of one read to `matches`, with null for a process that the run has not seen. Replicas start at the same
 * time, so every sure match is made before any that is less so.
 */
export function recognise<Known extends KnownProcess>(
  batches: Batch[],
  known: Known[],
  matches: Map<string, Known | null>,
): void {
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
