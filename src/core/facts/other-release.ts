// What the release alongside has served during this run. It is the baseline that shares most with this one.
import { SECOND_MS, sumOf } from '../numbers.js';
import type { Batch, Step } from '../observations.js';
import { isIgnored } from '../paths.js';
import type { Policy } from '../policy.js';
import { answersAs, isAlongside } from '../releases.js';
import { add, type Entry, isGood, isServerError, type Tally } from './requests.js';
import type { Facts } from './state.js';

const MOST_NAMES = 10;
const MOST_STEPS = 720;

export interface OtherRelease {
  names: Set<string>;
  tally: Tally;
  series: Step[];
}

export const noOtherRelease = (): OtherRelease => ({ names: new Set(), tally: new Map(), series: [] });

const joined = (steps: Step[]): Step => ({
  from: Math.min(...steps.map(({ from }) => from)),
  until: Math.max(...steps.map(({ until }) => until)),
  requests: sumOf(steps, ({ requests }) => requests),
  failed: sumOf(steps, ({ failed = 0 }) => failed),
});

function addServedByOther(other: OtherRelease, from: number, until: number, entries: Entry[]): void {
  for (const entry of entries) add(other.tally, entry);
  const [good = 0, failed = 0] = [isGood, isServerError].map((keep) =>
    sumOf(entries.filter(keep), ({ count }) => count),
  );
  if (good + failed > 0) other.series.push({ from, until, requests: good + failed, failed });
  const { series } = other;
  if (series.length > MOST_STEPS)
    other.series = series.flatMap((_, index) => (index % 2 === 0 ? joined(series.slice(index, index + 2)) : []));
}

/** The other release's requests are those with its label, and those of a process from before the window. */
export function absorbAlongside(policy: Policy, facts: Facts, { processStartedAt, from, to, rows }: Batch): void {
  if (from === null) return;
  const { alongside } = facts;
  const isOld = (processStartedAt ?? Infinity) < (facts.window?.start ?? -Infinity) - SECOND_MS;
  const entries = rows.flatMap(({ release, ...row }) => {
    const isOthers =
      release === undefined ? isOld : !answersAs(policy.release, release) && isAlongside(policy, release);
    if (!isOthers || isIgnored(policy, row.path)) return [];
    if (release !== undefined && alongside.names.size < MOST_NAMES) alongside.names.add(release);
    return { ...row, labelled: false };
  });
  addServedByOther(alongside, from, to, entries);
}
