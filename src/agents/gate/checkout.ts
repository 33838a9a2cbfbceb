// What git says of the project: its config as committed, and its last commit.

import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { MB, readText } from '../../kit/text-input.js';
import { DEFAULT_CONFIGS, findProject, foldersUpFrom } from '../../store/project.js';

export interface ConfigText {
  file: string;
  text: string;
  /** False outside git, and for a file that git does not have: the text is then the file's as it stands. */
  isCommitted: boolean;
}

/** Undefined if git has no answer, as outside a checkout. It has no time limit, or a busy machine would pass for that. */
const git = (folder: string, ...args: string[]): Promise<string | undefined> =>
  promisify(execFile)('git', args, { cwd: folder, maxBuffer: 2 * MB }).then(
    ({ stdout }) => stdout,
    () => undefined,
  );

export interface Commit {
  sha: string;
  at: number;
}

export async function lastCommitOf(folder: string): Promise<Commit | undefined> {
  const [sha, seconds] = (await git(folder, 'log', '-1', '--no-show-signature', '--format=%H %ct'))?.split(' ') ?? [];
  return sha && seconds ? { sha, at: Number(seconds) * 1000 } : undefined;
}

export async function committedConfig(path: string): Promise<ConfigText | undefined> {
  // For a link, git has only where it points.
  const file = await realpath(path).catch(() => path);
  const folder = foldersUpFrom(dirname(file)).find((one) => existsSync(one)) ?? '.';
  const text = await git(folder, 'cat-file', 'blob', `HEAD:./${relative(folder, file).replaceAll('\\', '/')}`);
  return text === undefined ? undefined : { file, text: text.replace(/^\uFEFF/, ''), isCommitted: true };
}

export const configTextOf = async (file: string): Promise<ConfigText> =>
  (await committedConfig(resolve(file))) ?? { file, text: await readText(file, MB), isCommitted: false };

/** A committed config comes first, so that deleting it, or adding another one nearer by, changes nothing. */
export async function projectConfigText(folder: string): Promise<ConfigText | undefined> {
  const folders = foldersUpFrom(folder);
  const isInGit = existsSync(join(folders.at(-1) ?? folder, '.git'));
  for (const one of isInGit ? folders.filter((name) => existsSync(name)) : []) {
    const names = (await git(one, 'ls-tree', '--name-only', 'HEAD', '--', ...DEFAULT_CONFIGS))?.split('\n');
    const name = DEFAULT_CONFIGS.find((candidate) => names?.includes(candidate));
    if (name) return configTextOf(join(one, name));
  }
  const { config } = findProject(folder);
  return config === undefined ? undefined : configTextOf(config);
}
