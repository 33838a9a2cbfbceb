// Counts in time buckets, and which of them fall inside the window.
import { getOrCreate, MINUTE_MS, sumOf } from '../numbers.js';
import type { Bucket } from '../observations.js';
import { overlaps, type Range, since } from '../ranges.js';

interface Cell {
  /** The count at this run's first read. */
  first: number;
  latest: number;
}

export interface Series {
  stepMs: number;
  cells: Map<string, Map<number, Cell>>;
}

export function absorbBuckets(previous: Series | null, read: { stepMs: number; buckets: Bucket[] }): Series {
  const isFirst = previous?.stepMs !== read.stepMs;
  const series = previous && !isFirst ? previous : { stepMs: read.stepMs, cells: new Map() };
  for (const { key, start, count } of read.buckets) {
    const cells = getOrCreate(series.cells, key, () => new Map<number, Cell>());
    const cell = getOrCreate(cells, start, () => ({ first: isFirst ? count : 0, latest: count }));
    cell.latest = Math.max(cell.latest, count);
  }
  return series;
}

function total(series: Series, key: string, range: Range, whole: (start: number) => boolean): number {
  return sumOf(series.cells.get(key) ?? [], ([start, { first, latest }]) => {
    if (!overlaps({ from: start, until: start + series.stepMs }, range)) return 0;
    return whole(start) ? latest : latest - first;
  });
}

/** In the release's favour, a bucket that straddles `from` counts only by its growth. */
export const countFor = (series: Series, key: string, from: number): number =>
  total(series, key, since(from), (start) => start >= from);

/** Against the release, a straddling minute counts whole. An hour would bring in too much of the past. */
export const countAgainst = (series: Series, key: string, range: Range): number =>
  total(series, key, range, (start) => start >= range.from || series.stepMs <= MINUTE_MS);
