import { getOrCreate } from '../numbers.js';
import type { Observed } from '../observations.js';
import type { Facts } from './state.js';

export const MISSES_TO_FAIL = 3;

export interface ProbeFacts {
  passes: number;
  /** Misses after `live`. */
  misses: number;
  streak: number;
  lastMiss?: Observed<'probe'>;
  /** The miss that completed a streak. It stands, whatever comes after. */
  fatalMiss?: Observed<'probe'>;
  lastStranger?: Observed<'probe'>;
}

/** A cache speaks for the origin only with a good answer that it is known to have fetched inside the window. */
export function answerOf(facts: Facts, seen: Observed<'probe'>): Observed<'probe'>['answer'] | 'cached' {
  if (!seen.cache) return seen.answer;
  const { ageMs } = seen.cache;
  const fresh = ageMs !== null && facts.window !== null && seen.began - ageMs >= facts.window.start;
  return fresh && seen.answer === 'expected' ? 'expected' : 'cached';
}

export function probePasses(facts: Facts, source: string): boolean {
  const last = facts.reads.get(source)?.last;
  return last?.kind === 'probe' && answerOf(facts, last) === 'expected';
}

/** Returns whether the answer shows that something other than this release is serving. */
export function absorbProbe(facts: Facts, seen: Observed<'probe'>): boolean {
  const probe = getOrCreate(facts.probes, seen.source, (): ProbeFacts => ({ passes: 0, misses: 0, streak: 0 }));
  // Probes overlap. One that is overtaken by a later one is no part of a streak.
  const inOrder = facts.reads.get(seen.source)?.last === seen;
  const answer = answerOf(facts, seen);
  if (answer === 'expected') {
    probe.passes += 1;
    if (inOrder) probe.streak = 0;
  } else if (answer === 'wrong' && facts.live !== null && seen.began >= facts.live) {
    probe.misses += 1;
    probe.lastMiss = seen;
    if (inOrder) probe.streak += 1;
    if (probe.streak >= MISSES_TO_FAIL) probe.fatalMiss ??= seen;
  } else if (answer === 'other_release' || answer === 'no_release') {
    probe.lastStranger = seen;
    probe.streak = 0;
    return true;
  }
  return false;
}
