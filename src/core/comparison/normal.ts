// What is normal for a service: its rate of errors, how sure that rate is, and how bursty they are.
import { sumOf } from '../numbers.js';
import type { Sample } from '../statistics.js';

/** A burst must mostly fall into one bin to be seen whole. */
const BIN = { requests: 500, fewest: 8 };
/** With fewer errors than this, their bunching is chance. */
const ERRORS_TO_SEE_BURSTS = 5;
/** How many standard deviations of the baseline's own chance are held against each verdict. */
const MARGIN = { rate: 1, rateOfSmallBaseline: 2.2, burst: 1.5 };

export interface Normal extends Sample {
  rate: number;
  /** The mean length of a run of errors, on the high side. */
  burst: number;
}

export const totalOf = (samples: Sample[]): Sample => ({
  requests: sumOf(samples, ({ requests }) => requests),
  bad: sumOf(samples, ({ bad }) => bad),
});

/** Joins neighbours until each has about `size` requests. */
export function binsOf<Item extends Sample>(series: Item[], size: number): Item[][] {
  const bins: Item[][] = [];
  let filled = Infinity;
  for (const item of series) {
    if (filled >= size) [bins[bins.length], filled] = [[], 0];
    bins.at(-1)?.push(item);
    filled += item.requests;
  }
  return bins;
}

/** Runs of geometric length L make the counts vary 2L - 1 times as much as independent errors do. */
export function burstOf(series: Sample[]): number {
  const { requests, bad } = totalOf(series);
  const bins = binsOf(series, Math.min(BIN.requests, requests / BIN.fewest)).map(totalOf);
  if (bad < ERRORS_TO_SEE_BURSTS || bad >= requests || bins.length < 2) return 1;
  const rate = bad / requests;
  const squares = sumOf(bins, (bin) => (bin.bad - rate * bin.requests) ** 2);
  const dispersion = (squares / (bad * (1 - rate))) * (bins.length / (bins.length - 1));
  // Independent errors, too, look a little bunched by chance.
  const excess = Math.max(0, dispersion - 1 - Math.sqrt(2 / bins.length)) / 2;
  return 1 + excess * (1 + MARGIN.burst / Math.sqrt(bad / (1 + 2 * excess)));
}

export const normalOf = ({ requests, bad }: Sample, burst: number): Normal => ({
  requests,
  bad,
  burst,
  rate: Math.min(1, bad / requests),
});

/**
 * The true rate may be as low as `low`, which a pass has to allow for, and as high as `high`, which a failure has to.
 * As a sample outgrows the baseline, the baseline's chance becomes most of the doubt, so the margin widens.
 */
export function boundsOf({ requests, bad, burst }: Normal, sample: Sample): { low: number; high: number } {
  const dispersion = 2 * burst - 1;
  const outgrown = Math.min(1, sample.requests / requests);
  const margin = MARGIN.rate + (MARGIN.rateOfSmallBaseline - MARGIN.rate) * outgrown;
  const spread = margin * Math.sqrt(bad * dispersion);
  const high = (bad + spread + dispersion * margin ** 1.5) / requests;
  return {
    low: Math.min(1, Math.max(0, bad - spread) / requests),
    // With no errors, this is the exact binomial bound at the same confidence. It is much tighter for a few requests.
    high: bad === 0 ? -Math.expm1(-high) : Math.min(1, high),
  };
}
