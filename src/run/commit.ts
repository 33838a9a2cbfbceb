import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Environment } from '../kit/environment.js';

const CI_VARIABLES = ['GITHUB_SHA', 'CI_COMMIT_SHA', 'BUILDKITE_COMMIT', 'CIRCLE_SHA1', 'GIT_COMMIT'];

export const isSha = (text: string): boolean => /^[0-9a-f]{7,64}$/i.test(text);

/** The commit that `ref` names in the working folder, or `ref` itself if it is a SHA that git does not know. */
export async function resolveCommit(ref: string): Promise<string | null> {
  const args = ['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`];
  const found = await promisify(execFile)('git', args, { timeout: 2000 }).then(
    ({ stdout }) => stdout.trim(),
    () => '',
  );
  return found || (isSha(ref) ? ref.toLowerCase() : null);
}

export async function currentCommit(env: Environment): Promise<string | null> {
  return (await resolveCommit('HEAD')) ?? CI_VARIABLES.map((name) => env[name] ?? '').find(isSha) ?? null;
}
