import { setFlagsFromString } from 'node:v8';

/** A short run of so many services needs all of its core. */
export const LARGE_FLEET = 100;

/**
 * By default V8 lets garbage pile up to three times what is in use before it collects any. Collecting sooner costs CPU, of
 * which a run of hours has the most to spare.
 */
export const keepHeapSmall = (isLong = true): void => setFlagsFromString(`--heap-growing-percent=${isLong ? 50 : 150}`);
