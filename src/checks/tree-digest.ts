// A digest of the working tree. In git it covers what the files hold, so staging or committing them does not change it.
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { UsageError } from '../kit/usage-error.js';
import { git, gitList } from './git.js';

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

/** Of the whole checkout that `folder` is in, without git's ignored files and the records. */
export async function treeDigest(folder: string, out: string): Promise<string> {
  const isLeftOut: IsLeftOut = (path) =>
    /[/\\]\.prodproof(?:[/\\]|$)/.test(path) || !/^\.\.(?:[/\\]|$)/.test(relative(out, path));
  const up = await git(folder, ['rev-parse', '--show-cdup']).catch(() => null);
  const top = resolve(folder, up?.trim() ?? '');
  if (isLeftOut(top)) throw new UsageError(`the folder for records, ${out}, must not hold the project`);
  return digestOf(up === null ? listFolder(top, isLeftOut) : await listCheckout(top, isLeftOut));
}
