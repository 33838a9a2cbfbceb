// The baseline's requests and errors over time, and this release's, in steps that can be compared.
import { binsOf } from '../../core/comparison/normal.js';
import type { BeforeAndAfter } from '../../core/comparison/table.js';
import { sumOf } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import type { Sample } from '../../core/statistics.js';
import type { Timeline } from '../timeline.js';

const RUN_STEPS = { fewest: 3, most: 40 };

export type RateStep = Range & Sample;

export interface Series {
  before: RateStep[];
  after: RateStep[];
}

type Total = Sample & { at: number };

/** The totals without what was later taken back, as a probe's own request is. So they only rise. */
function risingTotals({ totals }: Timeline, measure: 'failed' | 'events'): Total[] {
  let least: Sample = { requests: Infinity, bad: Infinity };
  const newestFirst = totals.toReversed().map((total) => {
    least = { requests: Math.min(total.requests, least.requests), bad: Math.min(total[measure], least.bad) };
    return { at: total.at, ...least };
  });
  return newestFirst.reverse();
}

/** What each read added, since the change before it. */
function stepsOf(totals: Total[]): RateStep[] {
  const steps = totals.slice(1).map(({ at, requests, bad }, index) => {
    const last = totals[index] ?? { at, requests, bad };
    return { from: last.at, until: at, requests: requests - last.requests, bad: bad - last.bad };
  });
  return steps.filter(({ requests, bad }) => requests + bad > 0);
}

/** A last, small step would show one error as a spike, so it joins the one before. */
function joined(steps: RateStep[], size: number): RateStep[] {
  const bins = binsOf(steps, size);
  const isSmall = sumOf(bins.at(-1) ?? [], ({ requests }) => requests) < size / 2;
  if (isSmall && bins.length > 1) bins.push(bins.splice(-2).flat());
  return bins.map((bin) => ({
    from: bin[0]?.from ?? 0,
    until: bin.at(-1)?.until ?? 0,
    requests: sumOf(bin, ({ requests }) => requests),
    bad: sumOf(bin, ({ bad }) => bad),
  }));
}

/** Undefined without a baseline. */
export function seriesOf({ baseline, rows: [service] }: BeforeAndAfter, timeline: Timeline): Series | undefined {
  const before = (baseline?.series ?? [])
    .map(({ from, until, requests, errors }) => ({
      from: Date.parse(from),
      until: Date.parse(until),
      requests,
      bad: errors,
    }))
    .filter(({ from, until, requests }) => requests > 0 && until > from);
  if (before.length === 0) return undefined;
  const isTracked = baseline?.origin === 'tracker' || service?.after?.client_errors === null;
  const added = stepsOf(risingTotals(timeline, isTracked ? 'events' : 'failed'));
  const [usual = 0, served = 0] = [before, added].map((steps) => sumOf(steps, ({ requests }) => requests));
  // Steps with as many requests as the baseline's vary as much by chance.
  const size = Math.max(served / RUN_STEPS.most, Math.min(usual / before.length, served / RUN_STEPS.fewest));
  return { before, after: served > 0 ? joined(added, size) : [] };
}
