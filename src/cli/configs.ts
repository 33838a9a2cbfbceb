// The flags that say which config to use, and change it.

import { existsSync } from 'node:fs';
import { type Loaded, type LoadOptions, loadConfig, type Override } from '../config/load.js';
import { parseDuration, parseTime } from '../config/values.js';
import { messageOf, UsageError } from '../usage-error.js';

export const DEFAULT_CONFIGS = ['prodproof.yaml', 'prodproof.yml', 'prodproof.json'];

/** Stands in where a command needs no release. */
export const NO_RELEASE = '(next release)';

export interface ConfigFlags {
  release?: string;
  url?: string[];
  container?: string[];
  minRequests?: string;
  timeout?: string;
  env?: string;
  service?: string;
}

function overridesOf(flags: ConfigFlags): Override[] {
  const all: Override[] = [
    { origin: '--release', path: ['release'], value: flags.release },
    { origin: '--url', path: ['probes'], value: flags.url?.map((url) => ({ url })) },
    { origin: '--container', path: ['containers'], value: flags.container?.map((name) => ({ docker: { name } })) },
    { origin: '--min-requests', path: ['traffic', 'minRequests'], value: flags.minRequests },
    { origin: '--timeout', path: ['timeout'], value: flags.timeout },
    { origin: '--env', path: ['env'], value: flags.env },
    { origin: '--service', path: ['service'], value: flags.service },
  ];
  return all.filter(({ value }) => value !== undefined);
}

/** The named file, else the working folder's, else the flags and the environment alone. */
export function loadOne(
  file: string | undefined,
  flags: ConfigFlags,
  options: Omit<LoadOptions, 'env' | 'overrides'> = {},
): Promise<Loaded> {
  const source = file ?? DEFAULT_CONFIGS.find((name) => existsSync(name));
  if (source === undefined && !flags.url) {
    throw new UsageError(
      'there is no prodproof.yaml here. Write one with `prodproof init`, name one with --config, or pass --url',
    );
  }
  return loadConfig(source ?? {}, { ...options, env: process.env, overrides: overridesOf(flags) });
}

function flagValue(name: string, parse: () => number): number {
  try {
    return parse();
  } catch (error) {
    throw new UsageError(`${name} ${messageOf(error)}`);
  }
}

export const durationFlag = (name: string, value: string): number => flagValue(name, () => parseDuration(value.trim()));
export const timeFlag = (name: string, value: string): number =>
  flagValue(name, () => parseTime(value.trim(), Date.now()));
