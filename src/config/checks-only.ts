// A config's checks alone, for `prodproof check`. The file needs no probe or tracker, and the other sections no variables.
import { createHash } from 'node:crypto';
import { dirname, resolve } from 'node:path';
import type { Environment } from '../kit/environment.js';
import { isTree, type Tree } from '../kit/json.js';
import { Secrets } from '../kit/secrets.js';
import { UsageError } from '../kit/usage-error.js';
import { flag } from '../kit/values.js';
import { type RawConfig, readConfigFile } from './file.js';
import type { Loaded } from './load.js';
import { keyName, type Problem, problemsOf } from './problems.js';
import { configSchema } from './schema.js';
import { expand } from './variables.js';

const KEYS_IN_USE = ['checks', 'service', 'release', 'timeout'];

export interface WrittenCheck {
  id: string;
  /** Of the check as the file has it, so that it can be compared without any variable. */
  sha256: string;
  mustPass: boolean;
}

export function writtenChecks({ tree }: RawConfig): WrittenCheck[] {
  return [tree.checks]
    .flat()
    .filter(isTree)
    .map((check) => ({
      id: String(check.id),
      sha256: createHash('sha256').update(JSON.stringify(check)).digest('hex'),
      mustPass: check.human === undefined && flag.safeParse(check.required).data !== false,
    }));
}

/** Such a file describes no deploy. */
export const hasOnlyChecks = ({ tree }: RawConfig): boolean =>
  'checks' in tree && Object.keys(tree).every((key) => KEYS_IN_USE.includes(key));

export async function loadChecks(file: string, env: Environment): Promise<Loaded & { written: WrittenCheck[] }> {
  const raw = await readConfigFile(file);
  const secrets = new Secrets();
  const problems: Problem[] = [];
  const isInUse = (key: string): boolean => KEYS_IN_USE.includes(key) || !(key in configSchema.shape);
  const whole = expand(raw.tree, {
    env,
    secrets,
    withoutSecrets: false,
    onProblem: (path, message) => path[0] === 'checks' && problems.push({ path, message }),
  }) as Tree;
  secrets.addFrom(whole);
  secrets.addFromEnvironment(env);
  const tree = { ...Object.fromEntries(Object.entries(whole).filter(([key]) => isInUse(key))), tracker: false };
  const { data, error } = configSchema.safeParse(tree);
  if (error) problems.push(...problemsOf(error, tree));
  if (!data || problems.length > 0) {
    const lines = problems.map(({ path, message }) => `${raw.locate(path)}: ${keyName(path)} ${message}`);
    throw new UsageError(secrets.hide(lines.slice(0, 10).join('\n')));
  }
  const config = { ...data, service: data.service ?? '', release: data.release ?? '', env: 'local', stableFor: 0 };
  return { config, file, dir: resolve(dirname(file)), env, secrets, written: writtenChecks(raw) };
}
