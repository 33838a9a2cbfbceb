// What the process runs with: its variables, and its own version.
import { createRequire } from 'node:module';

/** Environment variables, as in `process.env`. */
export type Environment = Record<string, string | undefined>;

export const VERSION: string = createRequire(import.meta.url)('../../package.json').version;
