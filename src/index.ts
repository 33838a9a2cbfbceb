// The library. Every export here is a promise to keep, so there are few.

import { loadConfig } from './config/load.js';
import type { ConfigInput } from './config/schema.js';
import type { ProofDocument } from './core/document.js';
import type { RunOptions } from './run/options.js';
import { verifyCommandLine } from './run/options.js';
import { type Result, verifyAll } from './run/verify.js';

export type { ConfigInput as Config } from './config/schema.js';
export type { Criterion, Outcome, ProofDocument } from './core/document.js';
export { UsageError } from './kit/usage-error.js';
export type { Progress } from './run/options.js';

export interface VerifyOptions extends RunOptions {
  /** Beats the config's `release`. */
  release?: string;
  /** In place of `process.env`: the token, `${NAME}` values, proxies and `DOCKER_HOST` come from here. */
  env?: Record<string, string | undefined>;
}

/**
 * Verifies one release, stores the run under `out`, and returns its document, whatever the outcome.
 * `config` is the path of a config file, or the same data as an object. A wrong one rejects with a `UsageError`.
 */
export async function verify(config: ConfigInput | string, options: VerifyOptions = {}): Promise<ProofDocument> {
  const { release, env = process.env, ...run } = options;
  const overrides = release === undefined ? [] : [{ origin: 'options', path: ['release'], value: release }];
  const loaded = await loadConfig(config, { env, overrides });
  const command = verifyCommandLine({ config: loaded.file, release: loaded.config.release });
  const [result] = await verifyAll([loaded], { ...run, commandFor: () => command });
  const { document, storageProblem } = result as Result;
  if (storageProblem) process.emitWarning(`prodproof ${storageProblem}`);
  return document;
}
