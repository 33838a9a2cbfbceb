// What git shows of the working tree: which files have changed, and a digest of all of them.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { ReadingOf } from '../core/observations.js';
import { list, plural } from '../core/words.js';
import { MB } from '../kit/text-input.js';
import { messageOf, UsageError } from '../kit/usage-error.js';

const TIMEOUT_MS = 15_000;
const OUTPUT_LIMIT_BYTES = 64 * MB;

/** Git's output. Throws a `UsageError` with git's own first line. */
export async function git(folder: string, args: string[], input = ''): Promise<string> {
  const running = promisify(execFile)('git', args, { cwd: folder, timeout: TIMEOUT_MS, maxBuffer: OUTPUT_LIMIT_BYTES });
  running.child.stdin?.on('error', () => {}).end(input);
  try {
    return (await running).stdout;
  } catch (error) {
    const [reason] = ((error as { stderr?: string }).stderr || messageOf(error)).split('\n');
    throw new UsageError(`git ${args[0]}: ${reason}`);
  }
}

/** For a command that takes `-z`. */
const gitList = async (folder: string, command: string, ...args: string[]): Promise<string[]> =>
  (await git(folder, [command, '-z', ...args])).split('\0').filter(Boolean);

const MAIN_BRANCHES = ['origin/HEAD', 'origin/main', 'origin/master', 'main', 'master'];
const MOST_FILES_SHOWN = 100;
/** prodproof's own records are nobody's change. */
const WITHOUT_RECORDS = ':(top,glob,exclude)**/.prodproof/**';

/** Where the work left its base, so that what others have added to the base since then does not count. */
async function forkOf(folder: string, base: string | undefined): Promise<{ name: string; commit: string }> {
  await git(folder, ['rev-parse', '--git-dir']);
  for (const name of base === undefined ? MAIN_BRANCHES : [base]) {
    const commit = await git(folder, ['merge-base', '--end-of-options', name, 'HEAD']).catch(() => '');
    if (commit) return { name, commit: commit.trim() };
  }
  throw new UsageError(
    `git finds no commit that HEAD shares with ${base ?? 'a main branch'}. Fetch it, or set \`base\``,
  );
}

/** Committed, staged, edited, deleted and untracked, in the whole checkout. A renamed file counts under both names. */
async function changedFiles(folder: string, commit: string, except: string[]): Promise<string[]> {
  const paths = ['--', ':/', WITHOUT_RECORDS, ...except.map((glob) => `:(glob,exclude)${glob}`)];
  const lists = await Promise.all([
    gitList(folder, 'diff', '--name-only', '--no-renames', '--no-relative', commit, ...paths),
    gitList(folder, 'ls-files', '--others', '--exclude-standard', '--full-name', ...paths),
  ]);
  return [...new Set(lists.flat())].sort();
}

/** The scope check: every changed file matches one of the globs. Git does the matching. */
export async function checkScope(
  folder: string,
  globs: string[],
  base: string | undefined,
): Promise<Omit<ReadingOf<'check'>, 'kind'>> {
  try {
    const { name, commit } = await forkOf(folder, base);
    const [all, outside] = await Promise.all([changedFiles(folder, commit, []), changedFiles(folder, commit, globs)]);
    const changed = `${plural(all.length, 'file')} changed since ${name}`;
    if (outside.length === 0) return { result: 'pass', detail: `${changed}, none outside the scope` };
    return {
      result: 'fail',
      detail: `${changed}, ${outside.length} outside the scope: ${list(outside)}`,
      output: outside.slice(0, MOST_FILES_SHOWN).join('\n'),
    };
  } catch (error) {
    if (error instanceof UsageError) return { result: 'broken', detail: error.message };
    throw error;
  }
}

const MOST_FILES_OUTSIDE_GIT = 50_000;
const [FILE, PROGRAM, LINK, SUBMODULE] = ['100644', '100755', '120000', '160000'];
const OWNER_MAY_RUN = 0o100;

/** For each path, a text that changes when the file does. */
type Listing = Map<string, string>;
type IsLeftOut = (path: string) => boolean;

const digestOf = (listing: Listing): string =>
  createHash('sha256')
    .update(
      [...listing]
        .map((entry) => entry.join('\0'))
        .sort()
        .join('\0'),
    )
    .digest('hex');

async function listCheckout(top: string, isLeftOut: IsLeftOut): Promise<Listing> {
  const [staged, changed] = await Promise.all([
    gitList(top, 'ls-files', '--stage'),
    gitList(top, 'ls-files', '--modified', '--others', '--exclude-standard'),
  ]);
  const listing: Listing = new Map();
  const toRead = new Set(changed);
  for (const line of staged) {
    const [, mode = '', hash, path = ''] = /^(\d+) (\w+) \d\t(.*)/s.exec(line) ?? [];
    if ([LINK, SUBMODULE].includes(mode)) toRead.add(path);
    else if (!isLeftOut(join(top, path))) listing.set(path, `${mode} ${hash}`);
  }
  const files: { path: string; mode: string }[] = [];
  for (const path of [...toRead].filter((one) => !isLeftOut(join(top, one)))) {
    const full = join(top, path);
    const found = existsSync(dirname(full)) ? lstatSync(full, { throwIfNoEntry: false }) : undefined;
    listing.delete(path);
    if (found?.isFile()) files.push({ path, mode: found.mode & OWNER_MAY_RUN ? PROGRAM : FILE });
    else if (found?.isSymbolicLink()) listing.set(path, readlinkSync(full));
    else if (existsSync(join(full, '.git'))) listing.set(path, digestOf(await listCheckout(full, isLeftOut)));
  }
  const paths = files.map(({ path }) => `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"\n`);
  const hashes = (await git(top, ['hash-object', '--stdin-paths'], paths.join(''))).split('\n');
  for (const [index, { path, mode }] of files.entries()) listing.set(path, `${mode} ${hashes[index]}`);
  return listing;
}

/** Outside git nothing says which files matter, so all but `node_modules` count, by their size and time. */
function listFolder(top: string, isLeftOut: IsLeftOut): Listing {
  const listing: Listing = new Map();
  const folders = [top];
  for (const folder of folders) {
    for (const path of readdirSync(folder).map((name) => join(folder, name))) {
      if (isLeftOut(path) || basename(path) === 'node_modules') continue;
      const found = lstatSync(path);
      if (found.isDirectory()) folders.push(path);
      else listing.set(relative(top, path), `${found.size} ${found.mtimeMs}`);
    }
    if (listing.size > MOST_FILES_OUTSIDE_GIT)
      throw new UsageError(`${top} is not in git, and has over ${MOST_FILES_OUTSIDE_GIT} files`);
  }
  return listing;
}

/**
 * A digest of the whole checkout that `folder` is in, without git's ignored files and the records. In git it covers what
 * the files hold, so staging or committing them does not change it.
 */
export async function treeDigest(folder: string, out: string): Promise<string> {
  const isLeftOut: IsLeftOut = (path) =>
    /[/\\]\.prodproof(?:[/\\]|$)/.test(path) || !/^\.\.(?:[/\\]|$)/.test(relative(out, path));
  const up = await git(folder, ['rev-parse', '--show-cdup']).catch(() => null);
  const top = resolve(folder, up?.trim() ?? '');
  if (isLeftOut(top)) throw new UsageError(`the folder for records, ${out}, must not hold the project`);
  return digestOf(up === null ? listFolder(top, isLeftOut) : await listCheckout(top, isLeftOut));
}
