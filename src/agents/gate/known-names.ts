// The names that a project gives to its own services, and to what they are built with.
import { join } from 'node:path';
import { escapeRegExp } from '../../core/glob.js';
import { MB, readText } from '../../kit/text-input.js';
import { entriesNewestFirst, servicesIn } from '../../store/ledger.js';
import { foldersUpFrom } from '../../store/project.js';
import type { KnownNames } from './claim-subjects.js';

const MOST_RUNS_READ = 1000;
const MANIFESTS = [
  'package.json',
  'composer.json',
  'requirements.txt',
  'pyproject.toml',
  'Cargo.toml',
  'Gemfile',
  'go.mod',
];

/** The name, and then a version, in the syntax of any of the manifests. In requirements.txt it may stand alone. */
function listingOf(given: string): RegExp {
  const name = escapeRegExp(given);
  return new RegExp(`(?:^|["'/])${name}(?:": *"[~^>=]*\\d| *[=~>]=| = [{"]| v\\d)|^${name}$|gem ["']${name}["']`, 'im');
}

/** The hook may repeat a name to an agent, so it must be a single word. */
const isWord = (name: string): boolean => /^[\w.+@/-]{1,200}$/.test(name);

export async function knownNames(folder: string, out: string): Promise<KnownNames> {
  const releases = new Set<string>();
  let read = 0;
  for await (const { release, env } of entriesNewestFirst(out)) {
    if (++read > MOST_RUNS_READ) break;
    if (env !== 'demo') releases.add(release);
  }
  const files = foldersUpFrom(folder).flatMap((one) => MANIFESTS.map((name) => join(one, name)));
  const manifests = (await Promise.all(files.map((file) => readText(file, MB).catch(() => '')))).join('\n');
  return {
    services: (await servicesIn(out)).filter(isWord),
    releases: [...releases].filter(isWord),
    isDependency: (name) => listingOf(name).test(manifests),
  };
}
