// Flags over the file over the environment, checked as one config.

import { dirname, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { MINUTE_MS, SECOND_MS } from '../core/numbers.js';
import { duration } from '../core/words.js';
import type { Environment } from '../kit/environment.js';
import { isTree, type Tree } from '../kit/json.js';
import { Secrets } from '../kit/secrets.js';
import type { Surroundings } from '../kit/source.js';
import { UsageError } from '../kit/usage-error.js';
import { flag } from '../kit/values.js';
import { crossCheck } from './cross-check.js';
import { type Path, type RawConfig, readConfigFile } from './file.js';
import { TRACKER_OFF } from './no-tracker.js';
import { keyName, type Problem, problemsOf } from './problems.js';
import { type Config, type ConfigInput, configSchema } from './schema.js';
import { expand } from './variables.js';
import { identityOf, RELEASE_VARIABLE, trackerOf, vendorsOf } from './vendors.js';

const MOST_PROBLEMS = 10;

/** A setting that comes from outside the file. */
export interface Override {
  /** For example `--timeout`, or the name of a variable. */
  origin: string;
  path: string[];
  value: unknown;
  /** It only turns a section on, so the file's settings for that section stand. */
  isSwitch?: boolean;
  /** Its items are added to those of the file's list. */
  adds?: boolean;
  /** Keys of the file that it takes the place of. */
  replaces?: string[][];
}

export interface LoadOptions {
  env: Environment;
  overrides?: Override[];
  /** For commands that need no release. */
  fallbackRelease?: string;
  /** For a reader that will contact nothing: secrets may be unset. */
  withoutSecrets?: boolean;
  /** The file's text, in place of what is on disk. */
  text?: string;
}

export interface Loaded extends Surroundings {
  config: Config;
  /** The config file, if there is one. */
  file: string | null;
  /** The variables that the file left a setting to, with their secrets hidden. */
  variables?: Record<string, string>;
  /** How another process can load it again. Undefined for a program's own object, and for flags with a secret. */
  recipe?: { file: string | null; overrides: Override[] };
}

const valueAt = (tree: Tree, path: string[]): unknown =>
  path.reduce<unknown>((node, key) => (isTree(node) ? node[key] : undefined), tree);

function remove(tree: Tree, path: string[]): void {
  const parent = valueAt(tree, path.slice(0, -1));
  if (isTree(parent)) delete parent[path.at(-1) ?? ''];
}

/** Returns whether the value was put in. */
function put(tree: Tree, [key = '', ...rest]: string[], value: unknown, replace: boolean): boolean {
  if (rest.length === 0) {
    if (!replace && key in tree) return false;
    tree[key] = value;
    return true;
  }
  // `compare: true` stands for its map of defaults.
  if (tree[key] == null || (replace && flag.safeParse(tree[key]).success)) tree[key] = {};
  return isTree(tree[key]) && put(tree[key], rest, value, replace);
}

/** Waits that cannot fit into the timeout. Such a run can still fail a release, so this is only a warning. */
export function warningsOf({ timeout, stableFor, tracker }: Config): string[] {
  if (Math.max(stableFor, tracker.settle) < timeout) return [];
  return [
    `the timeout of ${duration(timeout)} leaves no room for stableFor (${duration(stableFor)}) and tracker.settle (${duration(tracker.settle)}): expect "unproven"`,
  ];
}

const stableForWithin = (timeout: number): number =>
  Math.min(3 * MINUTE_MS, Math.max(30 * SECOND_MS, Math.round(timeout / 5)));

const hostOf = ([probe]: Config['probes']): string | undefined => probe && new URL(probe.url).hostname;

function settle(
  raw: RawConfig,
  { env, overrides = [], fallbackRelease, withoutSecrets = false }: LoadOptions,
  secrets: Secrets,
  used: Map<string, string>,
): Config {
  const origins = new Map<string, string>();
  const originOf = (path: Path): string | undefined =>
    path.map((_, end) => origins.get(keyName(path.slice(0, end + 1)))).find(Boolean);
  const fail = (problems: Problem[]): never => {
    const lines = problems.slice(0, MOST_PROBLEMS).map(({ path, message }) => {
      const key = keyName(path);
      return `${originOf(path) ?? raw.locate(path)}: ${key} ${message}`;
    });
    throw new UsageError(secrets.hide(lines.join('\n')));
  };

  const unset: Problem[] = [];
  const tree = expand(raw.tree, {
    env,
    secrets,
    withoutSecrets,
    onNeeded: (name, value) => used.set(name, value),
    onProblem: (path, message) => unset.push({ path, message }),
  }) as Tree;
  for (const { origin, path, value, isSwitch, adds, replaces = [] } of overrides) {
    const whole = adds ? [valueAt(tree, path) ?? [], value].flat() : value;
    if (put(tree, path, whole, !isSwitch || !isTree(tree[path[0] ?? '']))) origins.set(keyName(path), origin);
    for (const replaced of replaces) remove(tree, replaced);
  }
  const isOff = flag.safeParse(tree.tracker).data === false;
  const { vendor } = trackerOf({ tracker: isOff ? TRACKER_OFF : isTree(tree.tracker) ? tree.tracker : {} });
  const inSection = (key: string): string[] => ['tracker', vendor.key, key];
  put(tree, ['tracker', vendor.key], {}, false);
  const variables = Object.entries(vendor.variables).map(([name, key]) => [name, inSection(key)] as const);
  for (const [name, path] of [
    ...variables,
    [vendor.release?.variable ?? RELEASE_VARIABLE, ['release']] as [string, string[]],
  ])
    if (env[name] && put(tree, path, env[name], false)) origins.set(keyName(path), name);
  for (const [name, path] of variables)
    if (origins.get(keyName(path)) === name && !vendor.secrets.keys.includes(path.at(-1) ?? ''))
      used.set(name, env[name] ?? '');
  if (fallbackRelease) tree.release ??= fallbackRelease;
  if (withoutSecrets) {
    for (const key of vendor.secrets.keys) put(tree, inSection(key), undefined, true);
    delete tree.after;
  }
  secrets.addFrom(tree);
  const needed = unset.filter(({ path }) => !originOf(path) && !(withoutSecrets && path[0] === 'after'));
  if (needed.length > 0) fail(needed);

  const { data, error } = configSchema.safeParse(tree);
  if (!data) return fail(problemsOf(error, tree));
  const problems = crossCheck(data);
  if (raw.emptiness && data.probes.length === 0) throw new UsageError(raw.emptiness);
  if (problems.length > 0) fail(problems);
  const { project, environment } = identityOf(data);
  const config = {
    ...data,
    service: data.service ?? project ?? hostOf(data.probes) ?? 'app',
    env: data.env ?? 'prod',
    stableFor: data.stableFor ?? stableForWithin(data.timeout),
  } as Config;
  secrets.addFrom(data);
  // A webhook's path is its password.
  const webhook = data.after.webhook && new URL(data.after.webhook.url);
  if (webhook && webhook.pathname.length > 1) secrets.add(webhook.pathname);
  secrets.allow(config.service, config.release, config.env, environment);
  secrets.allowFrom(config);
  return config;
}

/** `source` is the path of a YAML or JSON file, or the same data as an object. */
export async function loadConfig(source: string | ConfigInput, options: LoadOptions): Promise<Loaded> {
  const file = typeof source === 'string' ? source : null;
  const raw =
    file === null ? { tree: source as Tree, locate: () => 'config' } : await readConfigFile(file, options.text);
  const secrets = new Secrets();
  const { env } = options;
  for (const { token, variables, pattern } of vendorsOf('tracker').map((vendor) => vendor.secrets)) {
    if (token) secrets.add(env[token], `\${${token}}`);
    secrets.addFrom(variables.map((name) => env[name]));
    if (pattern) secrets.addPattern(pattern);
  }
  secrets.addFrom([env.HTTPS_PROXY, env.https_proxy, env.HTTP_PROXY, env.http_proxy]);
  secrets.addFromEnvironment(env);
  const used = new Map<string, string>();
  const config = settle(raw, options, secrets, used);
  const overrides = [...(options.overrides ?? []), { origin: '--release', path: ['release'], value: config.release }];
  const isRepeatable =
    (file !== null || Object.keys(source).length === 0) && isDeepStrictEqual(secrets.hideIn(overrides), overrides);
  return {
    config,
    recipe: isRepeatable ? { file: file && resolve(file), overrides } : undefined,
    file,
    variables: Object.fromEntries([...used].map(([name, value]) => [name, secrets.hide(value)])),
    dir: resolve(file === null ? '.' : dirname(file)),
    env: options.env,
    secrets,
  };
}
