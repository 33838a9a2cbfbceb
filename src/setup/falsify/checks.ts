// Tries the config's checks where the work is not: `cmd` and `file` in an empty folder, `scope` among stray files.

import { statSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { CheckConfig } from '../../checks/config.js';
import { checkScope, git } from '../../checks/git.js';
import { CANNOT_RUN, type Performed, performerOf } from '../../checks/perform.js';
import { runShell } from '../../kit/shell.js';
import type { Setup } from '../../kit/source.js';
import type { RunSetup } from '../../run/sources.js';
import { againstNoPath } from './requests.js';
import { nonsense, type Trial } from './trial.js';

const SCRATCH_SETTINGS = ['user.name=prodproof', 'user.email=prodproof@localhost', 'commit.gpgSign=false'];

/** `subfolder` is the config's place in its checkout, which the globs start from. */
async function passesWithStrayFiles(subfolder: string, globs: string[]): Promise<boolean> {
  const top = await mkdtemp(join(tmpdir(), 'prodproof-'));
  try {
    await git(top, ['init', '--template=']);
    const settings = [...SCRATCH_SETTINGS, `core.hooksPath=${top}`].flatMap((one) => ['-c', one]);
    await git(top, [...settings, 'commit', '--allow-empty', '--message=empty']);
    for (const folder of [top, join(top, subfolder, nonsense())]) {
      await mkdir(folder, { recursive: true });
      await writeFile(join(folder, nonsense()), '');
    }
    return (await checkScope(join(top, subfolder), globs, 'HEAD')).result !== 'fail';
  } finally {
    await rm(top, { recursive: true, force: true });
  }
}

export async function falsifyScope(topic: string, dir: string, globs: string[], base?: string): Promise<Trial> {
  const { result, detail } = await checkScope(dir, globs, base);
  if (result === 'broken') return { mark: 'BROKEN', topic, text: `could never pass: ${detail}` };
  const subfolder = (await git(dir, ['rev-parse', '--show-prefix'])).trim();
  return (await passesWithStrayFiles(subfolder, globs))
    ? { mark: 'FAKE', topic, text: 'passes with stray files anywhere', next: 'Name the folders that may change.' }
    : { mark: 'OK', topic, text: 'goes red with a stray file' };
}

/** Why the check could not pass in the project's folder either. It is not run there, since it may change things. */
async function flaw({ cmd, file }: CheckConfig, seen: Performed, setup: Setup): Promise<string | null> {
  if (file !== undefined)
    return statSync(resolve(setup.dir, file), { throwIfNoEntry: false })?.isDirectory() ? `${file} is a folder` : null;
  if (seen.exitCode === null) return seen.detail;
  if (/^\s*(false|exit [1-9]\d*)\s*$/.test(cmd ?? '')) return 'the command fails whatever happens';
  const holds = async (test: string, value: string): Promise<boolean> =>
    (await runShell(test, setup, { timeoutMs: 10_000, variables: { SUBJECT: value } })).exitCode === 0;
  if (!(await holds('sh -n -c "$SUBJECT"', cmd ?? ''))) return `the shell cannot parse it: ${seen.detail}`;
  if (!CANNOT_RUN.includes(seen.exitCode ?? 0)) return null;
  // The empty folder lacks the project's own scripts, which is no flaw.
  const program =
    /([^\s:]+): (?:command )?(?:not found|No such file|Permission denied)/.exec(seen.output ?? '')?.[1] ?? '';
  return (await holds(
    'case "$SUBJECT" in */*) test -x "$SUBJECT" ;; *) test -e "$SUBJECT" || command -v "$SUBJECT" ;; esac',
    program,
  ))
    ? null
    : seen.detail;
}

async function falsifyCheck(check: CheckConfig, setup: Setup): Promise<Trial> {
  const topic = check.id;
  if (check.scope) return falsifyScope(topic, setup.dir, check.scope, check.base);
  const last = check.http?.at(-1);
  if ((check.status ?? last?.status)?.includes(404))
    return { mark: 'n/a', topic, text: 'it expects a 404, so a path that does not exist shows nothing' };
  if (last)
    return againstNoPath(
      topic,
      { ...last, status: check.status ?? last.status, contains: last.contains ?? check.contains[0] },
      setup,
    );
  const empty = await mkdtemp(join(tmpdir(), 'prodproof-'));
  try {
    const seen = await performerOf(check, { ...setup, dir: empty })?.(setup.shared.signal);
    if (!seen) return { mark: 'n/a', topic, text: "a person's answer is advisory, and never proof" };
    if (seen.result === 'pass')
      return {
        mark: 'FAKE',
        topic,
        text: `passes in an empty folder: ${seen.detail}`,
        next: 'Make it depend on the work. To test a URL, use an http check.',
      };
    const why = await flaw(check, seen, setup);
    return why
      ? { mark: 'BROKEN', topic, text: `could never pass: ${why}` }
      : { mark: 'OK', topic, text: `goes red in an empty folder: ${seen.detail}` };
  } finally {
    await rm(empty, { recursive: true, force: true });
  }
}

export async function falsifyChecks(setup: RunSetup): Promise<Trial[]> {
  const trials: Trial[] = [];
  for (const check of setup.config.checks) trials.push(await falsifyCheck(check, setup));
  return trials;
}
