// Schema issues in the words of the person who wrote the config.
import type { z } from 'zod';
import { isTree } from '../kit/json.js';
import { nearest } from '../kit/nearest.js';
import type { Path } from './file.js';
import { configJsonSchema } from './json-schemas.js';
import { trackerOf } from './vendors.js';

export interface Problem {
  path: Path;
  message: string;
}

interface Shape {
  properties?: Record<string, Shape>;
  items?: Shape;
  anyOf?: Shape[];
}

export const keyName = (path: Path): string =>
  path.map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index > 0 ? '.' : ''}${String(key)}`)).join('');

/** Every valid key, as its path without list positions. */
function keysUnder({ properties = {}, items, anyOf = [] }: Shape, path: string[]): string[][] {
  const nested = [...anyOf, ...(items ? [items] : [])].flatMap((shape) => keysUnder(shape, path));
  return [
    ...nested,
    ...Object.entries(properties).flatMap(([key, shape]) => [[...path, key], ...keysUnder(shape, [...path, key])]),
  ];
}

let validKeys: string[][] | undefined;

function unknownKey(path: Path, key: string): Problem {
  validKeys ??= keysUnder(configJsonSchema() as Shape, []);
  const all = validKeys;
  const parent = path.filter((part) => typeof part === 'string').join('.');
  const siblings = [
    ...new Set(all.filter((one) => one.slice(0, -1).join('.') === parent).map((one) => one.at(-1) ?? '')),
  ];
  const home = all.find((one) => one.at(-1) === key);
  const close = nearest(key, siblings);
  let hint = `The nearest valid key is ${nearest(key, siblings, Infinity)}; the keys here are ${siblings.join(', ')}`;
  const { token } = trackerOf({ tracker: { [parent.split('.')[1] ?? '']: {} } }).vendor.secrets;
  if (/token/i.test(key) && parent.startsWith('tracker') && token)
    hint = `The token comes from the environment variable ${token}`;
  else if (close) hint = `Did you mean ${close}?`;
  else if (home) hint = `Did you mean ${home.join('.')}? Check the indentation`;
  return { path: [...path, key], message: `is an unknown key. ${hint}` };
}

function valueAt(tree: unknown, path: Path): unknown {
  const step = (value: unknown, key: PropertyKey): unknown =>
    key === 0 && !Array.isArray(value)
      ? value
      : isTree(value) || Array.isArray(value)
        ? Reflect.get(value, key)
        : undefined;
  return path.reduce(step, tree);
}

/** Where a key takes a word or a map, and was given a map, what is wrong lies inside that map. */
function innerIssues(issue: z.core.$ZodIssue, tree: unknown): z.core.$ZodIssue[] {
  const inner =
    issue.code === 'invalid_union' &&
    isTree(valueAt(tree, issue.path)) &&
    issue.errors.find((issues) =>
      issues.some(({ code, path }) => path.length > 0 || code === 'unrecognized_keys' || code === 'custom'),
    );
  return inner ? inner.flatMap((one) => innerIssues({ ...one, path: [...issue.path, ...one.path] }, tree)) : [issue];
}

export function problemsOf(error: z.ZodError, tree: unknown): Problem[] {
  const problems = error.issues
    .flatMap((issue) => innerIssues(issue, tree))
    .flatMap((issue): Problem[] => {
      const { path } = issue;
      if (issue.code === 'unrecognized_keys') return issue.keys.slice(0, 10).map((key) => unknownKey(path, key));
      if (issue.code === 'invalid_key') return [{ path, message: issue.issues[0]?.message ?? issue.message }];
      const value = valueAt(tree, path);
      if (issue.code !== 'custom' && value == null)
        return [{ path, message: value === null ? 'has no value' : 'is required' }];
      if (issue.code === 'invalid_type')
        return [
          {
            path,
            message: `must be ${['object', 'record'].includes(issue.expected) ? 'a map of keys' : `a ${issue.expected}`}`,
          },
        ];
      if (issue.code === 'invalid_value') return [{ path, message: `must be one of ${issue.values.join(', ')}` }];
      return [{ path, message: issue.message }];
    });
  // A misspelt key is the likeliest cause of whatever else is wrong.
  return problems.sort(
    (a, b) => Number(b.message.startsWith('is an unknown')) - Number(a.message.startsWith('is an unknown')),
  );
}
