// What a project demands of a record under `gate --strict`, in the hook and over MCP.
import { resolve } from 'node:path';
import { readKey } from '../../store/attestation.js';
import { configTextOf, lastCommitOf, projectConfigText } from './checkout.js';
import type { Demands, Standard } from './demands.js';

export interface StrictFiles {
  /** The default is the project's own. Both are taken from `folder`. */
  config?: string;
  key?: string;
}

export async function standardOf(folder: string, config?: string): Promise<Standard> {
  const [text, lastCommit] = await Promise.all([
    config === undefined ? projectConfigText(folder) : configTextOf(resolve(folder, config)),
    lastCommitOf(folder),
  ]);
  return { config: text, isNamed: config !== undefined, lastCommit };
}

/** Spread these into the demands. Throws a `UsageError` if a file that is named cannot be read. */
export async function strictDemands(
  folder: string,
  { config, key }: StrictFiles = {},
): Promise<Pick<Demands, 'strict' | 'key'>> {
  return {
    strict: await standardOf(folder, config),
    key: key === undefined ? undefined : await readKey(resolve(folder, key), 'public'),
  };
}
