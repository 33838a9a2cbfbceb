// How prodproof's own requests to the app can be recognised.
import { normalPath } from '../core/paths.js';

/** The query parameter that takes a probe past caches. */
export const CACHE_BUSTER = '_prodproof';

export const pathOf = (url: string | URL): string => normalPath(new URL(url).pathname);
