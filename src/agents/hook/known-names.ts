// The names that a project gives to its own services, and to what they are built with.
import { join } from 'node:path';
import { canonicalEnv } from '../../core/environments.js';
import { escapeRegExp } from '../../core/glob.js';
import { MB, readText } from '../../kit/text-input.js';
import { entriesNewestFirst } from '../../store/ledger.js';
import { foldersUpFrom } from '../../store/project.js';
import type { KnownNames } from './subjects.js';
import type { Workplace } from './workplace.js';

const MOST_RUNS_READ = 5000;
const MANIFESTS = [
  'package.json',
  'composer.json',
  'requirements.txt',
  'pyproject.toml',
  'Cargo.toml',
  'Gemfile',
  'go.mod',
];

/** The name, and then a version or the end of its entry, in the syntax of any of the manifests. */
const listingOf = (name: string): RegExp =>
  new RegExp(
    `(?:^|["'/])${escapeRegExp(name)}(?:": *"[~^>=]*\\d| *[=~>]=| = [{"]| v\\d|$)|gem ["']${escapeRegExp(name)}["']`,
    'im',
  );

export async function knownNames({ folder, out }: Workplace): Promise<KnownNames> {
  const [services, releaseNames] = [new Set<string>(), new Set<string>()];
  let read = 0;
  for await (const { service, release, env } of entriesNewestFirst(out)) {
    if (++read > MOST_RUNS_READ) break;
    // A name from the ledger may be repeated to the agent, so it must be a single word.
    if (canonicalEnv(env) === 'demo' || !/^[\w.-]{1,100}$/.test(service)) continue;
    services.add(service);
    if (release.includes('@')) releaseNames.add(release.slice(0, release.lastIndexOf('@')));
  }
  const files = foldersUpFrom(folder).flatMap((one) => MANIFESTS.map((name) => join(one, name)));
  const manifests = (await Promise.all(files.map((file) => readText(file, MB).catch(() => '')))).join('\n');
  return {
    services: [...services],
    releaseNames: [...releaseNames],
    isDependency: (name) => listingOf(name).test(manifests),
  };
}
