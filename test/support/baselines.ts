// A simulated service with a past.
import { at, row, served, simulate } from './simulation.js';

export const COMPARE = { lookbackMs: 3_600_000, errors: null, latency: 1.5, changed: [] };

/** Good answers that each take about `ms`. */
export const taking = (count, route, ms = 55, more = {}) =>
  row(count, { route, durations: [[ms * 0.91, ms * 1.09, count]], ...more });

/** A tenth of the requests go to /checkout, and the failures are on /products. */
export const ordinary = (requests, failed, ms = 55) =>
  [
    taking(requests * 0.9 - failed, '/products', ms),
    row(failed, { route: '/products', status: 500 }),
    taking(requests * 0.1, '/checkout', ms),
  ].filter(({ count }) => count > 0);

/** The hour before the window, from the rows of each of its 360 steps. */
export function past(rowsOf = () => ordinary(500, 1), end = -20) {
  const batches = Array.from({ length: 360 }, (_, step) => ({
    ...{ process: '', processStartedAt: null, rows: rowsOf(step) },
    ...{ from: at(end - 3600 + step * 10), to: at(end - 3590 + step * 10) },
  }));
  return {
    ...{ kind: 'baseline', origin: 'traffic', series: [], releases: [], attempts: [] },
    batches: batches.filter(({ rows }) => rows.length > 0),
  };
}

export const serving = (rowsOf) => (second) =>
  served(second, second === 0 ? [] : rowsOf(second), {}, { filtered: true });

/** Like a real one, a baseline is read until it has answered. */
export function compared(given = {}, settings = {}) {
  const world = { baseline: () => past(), traffic: serving(() => ordinary(500, 1)), ...given };
  for (const [id, read] of Object.entries(world).filter(([name]) => name.startsWith('baseline'))) {
    let reading;
    world[id] = (second) => {
      if (reading) return null;
      reading = read(second);
      return reading;
    };
  }
  return simulate(world, { extra: ['baseline'], compare: COMPARE, ...settings });
}
