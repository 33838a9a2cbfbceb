// The scope check: every changed file matches one of the globs. Git does the matching.
import type { ReadingOf } from '../core/observations.js';
import { list, plural } from '../core/words.js';
import { UsageError } from '../kit/usage-error.js';
import { git, gitList } from './git.js';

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
