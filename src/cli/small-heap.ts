import { setFlagsFromString } from 'node:v8';

/**
 * By default V8 lets garbage pile up to three times what is in use before it collects any. Collecting sooner costs CPU, which
 * a run of hours can spare, and a short run of a large fleet cannot.
 */
export const keepHeapSmall = (isLong = true): void => setFlagsFromString(`--heap-growing-percent=${isLong ? 50 : 150}`);
