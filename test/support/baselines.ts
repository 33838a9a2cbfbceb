// A simulated service with a past.
import { at, row, served, simulate } from './simulation.js';

export const COMPARE = { lookbackMs: 3_600_000, errors: { points: 0.01 }, latency: 1.5 };

export const timed = (count, path) => ({ path, status: 'timed', count, durations: [[50, 60, count]] });

/** A tenth of the requests go to /checkout, and the failures are on /products. */
export const ordinary = (requests, failed) =>
  [
    row(requests * 0.9 - failed, { path: '/products' }),
    row(failed, { path: '/products', status: 500 }),
    row(requests * 0.1),
    timed(requests - failed, '/products'),
  ].filter(({ count }) => count > 0);

const total = (rows, keep) => rows.reduce((sum, { status, count }) => sum + (keep(status) ? count : 0), 0);

/** The hour before the window, from the rows of each of its 360 steps. */
export function past(rowsOf = () => ordinary(500, 1)) {
  const rangeOf = (index, seconds) => ({ from: at(-3620 + index * seconds), until: at(-3620 + (index + 1) * seconds) });
  const steps = Array.from({ length: 360 }, (_, step) => rowsOf(step));
  const series = steps.map((rows, step) => ({
    ...rangeOf(step, 10),
    requests: total(rows, (status) => status < 400 || status >= 500),
    failed: total(rows, (status) => status >= 500),
  }));
  const slices = Array.from({ length: 12 }, (_, slice) => ({
    ...rangeOf(slice, 300),
    rows: steps.slice(slice * 30, slice * 30 + 30).flat(),
  }));
  return {
    ...{ kind: 'baseline', origin: 'traffic', releases: [], attempts: [] },
    series: series.filter(({ requests }) => requests > 0),
    slices: slices.filter(({ rows }) => rows.length > 0),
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
