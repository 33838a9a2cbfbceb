// A scope check is tried on a scratch repository with stray files. One that passes there allows any change.
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { git } from '../../checks/git.js';
import { checkScope } from '../../checks/scope.js';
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
