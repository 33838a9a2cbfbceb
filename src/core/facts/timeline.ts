// Requests by stretch of time, in bounded memory: the older stretches are joined as newer ones come.
import type { Stretch } from '../comparison/endpoints.js';
import { sumOf } from '../numbers.js';
import type { Row } from '../observations.js';
import type { Range } from '../ranges.js';
import { addRow, keyOf, type Tally } from '../rows.js';

const MOST = { stretches: 96, rows: 12_000 };
const FEWEST_STRETCHES = 24;

interface Kept extends Range {
  /** The last of the steps that it stands for. */
  step: number;
  tally: Tally;
}

export interface Timeline {
  /** Oldest first. */
  stretches: Kept[];
  total: Tally;
}

export const noTimeline = (): Timeline => ({ stretches: [], total: new Map() });

function joinOlderHalf(stretches: Kept[]): void {
  for (let index = 0, pairs = stretches.length >> 2; index < pairs; index += 1) {
    const [older, newer] = stretches.slice(index, index + 2);
    if (!older || !newer) return;
    for (const [key, row] of newer.tally) addRow(older.tally, row, key);
    stretches.splice(index, 2, { ...older, until: Math.max(older.until, newer.until), step: newer.step });
  }
}

export function addToTimeline({ stretches, total }: Timeline, range: Range, rows: Row[], stepMs: number): void {
  if (rows.length === 0) return;
  const step = Math.floor(range.from / stepMs);
  const place = stretches.findLastIndex((stretch) => stretch.step < step) + 1;
  const next = stretches[place];
  const stretch = next && Math.floor(next.from / stepMs) <= step ? next : { ...range, step, tally: new Map() };
  stretch.from = Math.min(stretch.from, range.from);
  stretch.until = Math.max(stretch.until, range.until);
  for (const row of rows) {
    const key = keyOf(row);
    addRow(stretch.tally, row, key);
    addRow(total, row, key);
  }
  if (stretch === next) return;
  stretches.splice(place, 0, stretch);
  const isFull = stretches.length > MOST.stretches || sumOf(stretches, ({ tally }) => tally.size) > MOST.rows;
  if (isFull && stretches.length > FEWEST_STRETCHES) joinOlderHalf(stretches);
}

export const stretchesOf = ({ stretches }: Timeline): Stretch[] =>
  stretches.map(({ from, until, tally }) => ({ from, until, rows: [...tally.values()] }));
