// Which figures of the table stand out. This guides the eye and judges nothing: the criteria do that.
import type { Figures, TableRow } from '../../core/comparison/table.js';
import { burstOnRoute } from '../../core/comparison/tests.js';

const DEVIATIONS = 2.5;
/** 4xx answers come and go with the clients, so a smaller rise of their share says nothing. */
const SMALLEST_4XX_RISE = 0.05;
const SLOWER = { times: 1.5, ms: 25, requests: 20 };

export interface Yardstick {
  /** The whole service before, which a new route's errors are held to. */
  service: Figures | null;
  burst: number;
  /** The limit of the latency criterion, if it had one. */
  allowedP95Ms: number | null;
}

function isBeyondChance(
  count: number,
  requests: number,
  usualCount: number,
  usualRequests: number,
  burst = 1,
): boolean {
  const expected = (usualCount / usualRequests) * requests;
  return count > 1 + expected + DEVIATIONS * Math.sqrt(expected * (2 * burst - 1));
}

export const hasVanished = ({ route, before, after }: TableRow): boolean => route !== null && !!before && !after;

export function hasMoreErrors({ before, after }: TableRow, { service, burst }: Yardstick): boolean {
  const usual = before ?? service;
  if (!usual || !after) return false;
  const share = Math.min(1, usual.requests / (service ?? usual).requests);
  return isBeyondChance(after.errors, after.requests, usual.errors, usual.requests, burstOnRoute(burst, share));
}

export function hasMore4xx({ before, after }: TableRow): boolean {
  if (before?.client_errors == null || after?.client_errors == null) return false;
  const rise = after.client_errors / after.requests - before.client_errors / before.requests;
  return (
    rise >= SMALLEST_4XX_RISE &&
    isBeyondChance(after.client_errors, after.requests, before.client_errors, before.requests)
  );
}

export function isSlower({ route, before, after }: TableRow, { allowedP95Ms }: Yardstick): boolean {
  if (before?.p95_ms == null || after?.p95_ms == null || after.requests < SLOWER.requests) return false;
  const usualLimit = Math.max(SLOWER.times * before.p95_ms, before.p95_ms + SLOWER.ms);
  return after.p95_ms > Math.min(usualLimit, (route === null && allowedP95Ms) || Infinity);
}
