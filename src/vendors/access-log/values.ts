// The fields of a line, by name.
import type { Tree } from '../../kit/json.js';

export type Scalar = string | number | undefined;

/** Caddy wraps each header in a list. */
function scalarOf(value: unknown): Scalar {
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (typeof value === 'boolean') return String(value);
  return Array.isArray(value) && value.every((item) => typeof item !== 'object') ? value.join(', ') : undefined;
}

/** A dot in `name` goes into an object, unless a field has that very name. */
export function rawGetterOf(name: string): (values: Tree) => unknown {
  const keys = name.split('.');
  return (values) =>
    values[name] ?? keys.reduce<unknown>((value, key) => (value as Tree | null | undefined)?.[key], values);
}

export function getterOf(name: string): (values: Tree) => Scalar {
  if (!name.includes('.')) return (values) => scalarOf(values[name]);
  const get = rawGetterOf(name);
  return (values) => scalarOf(get(values));
}

/** The name of the first field, down to a few levels, that passes `test`. */
export function findField(values: Tree, test: (key: string, value: string) => boolean, depth = 4): string | undefined {
  for (const [key, value] of Object.entries(values)) {
    const scalar = scalarOf(value);
    if (scalar !== undefined && test(key, String(scalar))) return key;
    const inner = scalar === undefined && value && depth > 1 && findField(value as Tree, test, depth - 1);
    if (inner) return `${key}.${inner}`;
  }
  return undefined;
}
