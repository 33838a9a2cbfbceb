// An outage in the baseline is not what is normal, and must not excuse a bad release.
import type { Range } from '../ranges.js';
import type { Sample } from '../statistics.js';
import { binsOf, totalOf } from './normal.js';

const BIN_REQUESTS = 200;
/** An outage is seen as long as this share of the baseline is without it. */
const QUIET_SHARE = 0.15;
/** A bin is elevated at so many times the rate of the quieter bins, plus this. */
const ELEVATED = { times: 3, points: 0.01 };
/** A stretch of elevated bins is an outage with this many errors, if they are this share of all the baseline's requests. */
const OUTAGE = { errors: 50, share: 0.002 };
/** Bursts that come back all through the baseline are what is normal. */
const MOST_OUTAGES = 5;

export function outagesIn(series: (Sample & Range)[]): (Sample & Range)[] {
  const { requests } = totalOf(series);
  const bins = binsOf(series, Math.min(BIN_REQUESTS, requests / 20)).map((bin) => ({
    ...totalOf(bin),
    from: bin[0]?.from ?? 0,
    until: bin.at(-1)?.until ?? 0,
  }));
  const rates = bins.map((bin) => bin.bad / Math.max(1, bin.requests));
  const quiet = rates.toSorted((a, b) => a - b)[Math.floor(rates.length * QUIET_SHARE)] ?? 0;
  const isElevated = (index: number): boolean => (rates[index] ?? 0) > ELEVATED.times * quiet + ELEVATED.points;
  const stretches: (typeof bins)[] = [];
  for (const [index, bin] of bins.entries()) {
    // One quieter bin does not end a stretch.
    const isInside = isElevated(index) || (isElevated(index - 1) && isElevated(index + 1));
    if (!isInside) continue;
    if (stretches.at(-1)?.at(-1) !== bins[index - 1] || index === 0) stretches.push([]);
    stretches.at(-1)?.push(bin);
  }
  const typical = totalOf(bins.filter((_, index) => !isElevated(index)));
  const found = stretches
    .map((stretch) => ({ ...totalOf(stretch), from: stretch[0]?.from ?? 0, until: stretch.at(-1)?.until ?? 0 }))
    .filter((one) => one.bad >= Math.max(OUTAGE.errors, OUTAGE.share * requests))
    .filter((one) => one.bad / one.requests > (ELEVATED.times * typical.bad) / Math.max(1, typical.requests));
  return found.length <= MOST_OUTAGES ? found : [];
}
