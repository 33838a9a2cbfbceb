import { setFlagsFromString } from 'node:v8';

/**
 * For the commands that poll for hours. By default V8 lets garbage pile up to three times what is in use before it collects
 * any, which would double their memory. Collecting sooner costs CPU, which a short run of a large fleet cannot spare.
 */
export const keepHeapSmall = (): void => setFlagsFromString('--heap-growing-percent=50');
