// How much of a big fleet's past can be read in bounded time and memory.
import { MINUTE_MS, sumOf } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { duration, number } from '../../core/words.js';
import { isTooLarge } from './api.js';
import type { Connection } from './scan.js';
import { type Matcher, oneOf, printRange } from './selector.js';

export const MOST = { series: 20_000, samples: 3_000_000 };
/** The size of the fleet is measured over this time, and the past is never cut shorter. */
const MEASURED_MS = 5 * MINUTE_MS;

export interface Extent {
  range: Range;
  /** Picks the targets that are read. Empty for all. */
  only: Matcher[];
  notes: string[];
}

/** As many of the instances as fit into `most`, and at least one. */
export function fitting(sizes: Map<string, number>, most: number): string[] {
  let left = most;
  return [...sizes].flatMap(([instance, size], index) => {
    left -= size;
    return index === 0 || left >= 0 ? instance : [];
  });
}

export async function extentOf({ api, config }: Connection, wanted: Range, signal: AbortSignal): Promise<Extent> {
  const byInstance = async (how: string): Promise<Map<string, number>> => {
    const query = `${how} by (instance) (count_over_time(${printRange(config.selector, MEASURED_MS)}))`;
    const found = await api.instant(query, wanted.until, signal);
    return new Map(found.map(({ labels, samples }) => [labels.instance ?? '', samples[0]?.[1] ?? 0]));
  };
  const measured = await Promise.all([byInstance('count'), byInstance('sum')]).catch((error) =>
    isTooLarge(error) ? undefined : Promise.reject(error),
  );
  const [series = new Map<string, number>(), samples] = measured ?? [];
  const picked = fitting(series, MOST.series);
  const perMs = samples ? sumOf(picked, (instance) => samples.get(instance) ?? 0) / MEASURED_MS : Infinity;
  const from = Math.max(wanted.from, wanted.until - Math.max(MEASURED_MS, Math.floor(MOST.samples / perMs)));
  const isPart = picked.length < series.size;
  const cuts = [
    ...(isPart ? [`${number(picked.length)} of ${number(series.size)} targets`] : []),
    ...(from > wanted.from ? [`the last ${duration(wanted.until - from)} before the window`] : []),
  ];
  return {
    range: { from, until: wanted.until },
    only: isPart ? [oneOf('instance', picked)] : [],
    notes: cuts.length > 0 ? [`The counter has so many samples that the baseline is only ${cuts.join(', in ')}`] : [],
  };
}
