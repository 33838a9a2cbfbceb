// `traffic.failWhen`, on the fields of a log.
import { fitsGlob } from '../../core/glob.js';
import type { FailWhen } from '../../kit/traffic/config.js';
import { EXCEPTION_LABELS } from '../../kit/traffic/result.js';
import { given, type Line } from './line.js';
import { rawGetterOf } from './values.js';

/** A healthy log need not have these at all. */
const isOnlyOnFailures = (name: string): boolean => ['err', ...EXCEPTION_LABELS].includes(name.split('.')[0] ?? '');

/** A list gives each of its items. An object fits only a wildcard. */
function textsOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(textsOf);
  if (value === undefined || value === null) return [];
  if (typeof value === 'object') return Object.keys(value).length > 0 ? ['{…}'] : [];
  return given(String(value)) ? [String(value).toLowerCase()] : [];
}

export class ListedFailures {
  /** The fields that no line has had. Without them, "no failures" has no control. */
  readonly unseen: Set<string>;
  #rules: { name: string; get: ReturnType<typeof rawGetterOf>; patterns: string[] }[];

  constructor(failWhen: FailWhen = {}) {
    this.#rules = Object.entries(failWhen).map(([name, patterns]) => ({
      name,
      get: rawGetterOf(name),
      patterns: patterns.map((pattern) => pattern.toLowerCase()),
    }));
    this.unseen = new Set(Object.keys(failWhen).filter((name) => !isOnlyOnFailures(name)));
  }

  /** Names a failure by its pattern, since a value can differ on every line and can hold a user's data. */
  mark(line: Line): void {
    for (const { name, get, patterns } of this.#rules) {
      const value = line.values && get(line.values);
      if (value === undefined) continue;
      this.unseen.delete(name);
      const texts = textsOf(value);
      // `error: false` says that there is none.
      const fitting = patterns.find((one) =>
        texts.some((text) => (value === false ? one === text : fitsGlob(one, text))),
      );
      if (fitting !== undefined) line.failure ??= `${name}=${fitting}`;
    }
  }
}
