import { createHash } from 'node:crypto';
import { isTree } from '../kit/json.js';
import { isSecretName } from '../kit/secrets.js';
import type { Config } from './schema.js';

const LEFT_OUT = new Set(['dsn', 'bearer', 'password', 'body']);

function publicUrl(text: string): string {
  // In `accessLog.match`, `url` is the name of a log's field, and its value may be any text.
  if (!URL.canParse(text)) return text;
  const url = new URL(text);
  return `${url.origin}${url.pathname}?${[...url.searchParams].filter(([name]) => !isSecretName(name)).join('&')}`;
}

function canonical(value: unknown, key: string): unknown {
  if (Array.isArray(value)) return value.map((item) => canonical(item, key));
  if (typeof value === 'string' && (key === 'url' || key === 'urls')) return publicUrl(value);
  if (!isTree(value)) return value;
  const kept = Object.entries(value).filter(([name, item]) => item !== undefined && !LEFT_OUT.has(name));
  const entries = kept.map(
    ([name, item]) => [name, key === 'headers' && !/^host$/i.test(name) ? '' : canonical(item, name)] as const,
  );
  return entries.sort(([a], [b]) => (a < b ? -1 : 1));
}

/**
 * Identifies the policy that a record was made under: the settings after flags and defaults, whatever the file's layout.
 * It leaves out secrets, so that a gate needs none, and all that cannot make a pass easier.
 */
export function digestOf(config: Config): string {
  const { $schema, release, timeout, after, ...policy } = config;
  const checks = policy.checks.filter(({ required }) => required);
  const settings = { ...policy, checks, errors: { ...policy.errors, max: policy.errors.max ?? 0 } };
  return createHash('sha256')
    .update(JSON.stringify(canonical(settings, '')))
    .digest('hex');
}
