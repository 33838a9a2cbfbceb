// By default V8 lets garbage pile up to three times what is in use before it collects any. Collecting sooner costs CPU, of
// which a run of hours has the most to spare.
import { setFlagsFromString } from 'node:v8';
import { HOUR_MS } from '../core/numbers.js';

/** A short run of so many services needs all of its core. */
const LARGE_FLEET = 100;

export const keepHeapSmall = (): void => setFlagsFromString('--heap-growing-percent=50');

/** `timeouts` has one for each service of the run. */
export function sizeHeapFor(timeouts: number[]): void {
  if (timeouts.some((ms) => ms > HOUR_MS)) keepHeapSmall();
  else if (timeouts.length < LARGE_FLEET) setFlagsFromString('--heap-growing-percent=150');
}
