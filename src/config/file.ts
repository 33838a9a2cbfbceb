// A config file's text as plain data, with the place of each key.

import { isMap, isScalar, isSeq, LineCounter, type Node, parseDocument, visit } from 'yaml';
import { isTree, type Tree } from '../kit/json.js';
import { MB, readText } from '../kit/text-input.js';
import { messageOf, UsageError } from '../kit/usage-error.js';
import { slipInText, slipInValues } from './pasted.js';

const CONFIG_LIMIT_BYTES = MB;

export type Path = readonly PropertyKey[];

export interface RawConfig {
  tree: Tree;
  /** Set for a file with no key. Flags and variables may still make a whole config, so it is said only if they do not. */
  emptiness?: string;
  /** `file:line:column` of the key at `path`, or of the nearest one above it. */
  locate(path: Path): string;
}

function offsetOf(node: unknown, [key, ...rest]: Path, offset: number): number {
  if (key === undefined) return offset;
  if (isSeq(node) && typeof key === 'number') {
    const item = node.items[key] as Node | undefined;
    return offsetOf(item, rest, item?.range?.[0] ?? offset);
  }
  const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
  return pair ? offsetOf(pair.value, rest, (pair.key as Node).range?.[0] ?? offset) : offset;
}

export function parseConfigText(text: string, name: string): RawConfig {
  // YAML's spec takes a lone carriage return for a line break, and the library does not.
  const source = text.replace(/\r(?!\n)/g, '\n');
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { lineCounter, merge: true, prettyErrors: false });
  const place = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset);
    return `${name}:${Math.max(1, line)}:${col}`;
  };
  const [problem] = [...document.errors, ...document.warnings];
  const slip = (problem && slipInText(source)) ?? slipInValues(source, document);
  if (slip) throw new UsageError(`${place(slip.offset)}: ${slip.message}`);
  if (problem) {
    const [offset] = problem.pos;
    const hint = source.startsWith('${', offset - 1) ? '. Inside { } or [ ], put ${NAME} in quotes' : '';
    const message = problem.code === 'MULTIPLE_DOCS' ? 'the file holds more than one YAML document' : problem.message;
    throw new UsageError(`${place(offset)}: ${message}${hint}`);
  }
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'number' || typeof node.value === 'boolean') node.value = node.source;
    },
  });
  let tree: unknown;
  try {
    tree = document.toJS() ?? {};
  } catch (error) {
    throw new UsageError(`${name}: ${messageOf(error)}`);
  }
  if (!isTree(tree)) throw new UsageError(`${place(0)}: the config must be a map of keys, such as "probes:"`);
  const what = /^\s*#/m.test(source) ? 'has only comments' : 'is empty';
  const emptiness =
    Object.keys(tree).length === 0
      ? `${name}: the file ${what}. Add "probes:", or remove the file and run \`prodproof init\``
      : undefined;
  return { tree, emptiness, locate: (path) => place(offsetOf(document.contents, path, 0)) };
}

export const readConfigFile = async (file: string, text?: string): Promise<RawConfig> =>
  parseConfigText(text ?? (await readText(file, CONFIG_LIMIT_BYTES)), file);
