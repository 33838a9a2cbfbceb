// Lines of `name=value` pairs, as Lograge and Go's slog write them.
import type { Tree } from '../../../kit/json.js';

const PAIR = /(?:^|\s)([\w.-]+)=(?:"([^"\\]*(?:\\.[^"\\]*)*)"|'([^']*)'|(\S*))/g;

/** Undefined unless the line has a method, since an app's other output may well have a status and a path. */
export function pairsOf(text: string): Tree | undefined {
  if (!/method="?[A-Z]/.test(text)) return undefined;
  const pairs = [...text.matchAll(PAIR)].map(([, name, double, single, bare]) => [name, double ?? single ?? bare]);
  // The first of a name counts: a later one may be part of an error's message.
  return Object.fromEntries(pairs.reverse());
}
