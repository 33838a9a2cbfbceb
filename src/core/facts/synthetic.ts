// The GETs with which prodproof tops a quiet service up. They are kept apart from real requests.
import type { Observed } from '../observations.js';
import { add, type Entry, type Tally } from './requests.js';
import { type Facts, liveOf } from './state.js';

export interface SyntheticFacts {
  /** They count only for the moment of going live that they were sent after. */
  live: number;
  tally: Tally;
}

export function absorbSynthetic(facts: Facts, { rows, began, at }: Observed<'synthetic'>): void {
  const live = liveOf(facts);
  if (live === null || began < live || rows.length === 0) return;
  if (facts.synthetic?.live !== live) facts.synthetic = { live, tally: new Map() };
  for (const { path, status, count } of rows) add(facts.synthetic.tally, { path, status, count, labelled: false });
  facts.requests.lastAt = Math.max(facts.requests.lastAt, at);
}

export const syntheticEntries = (facts: Facts): Entry[] =>
  facts.synthetic?.live === liveOf(facts) ? [...facts.synthetic.tally.values()].map((entry) => ({ ...entry })) : [];
