// Most reads list what the read before did. In a stored list, `[start, count]` stands for that many items of the
// source's previous list, so a poll of a thousand idle containers takes a few bytes.
import { z } from 'zod';
import { isTree, type Tree } from '../kit/json.js';

const LISTS = ['containers', 'tags'];

type Repeat = [start: number, count: number];

const keyOf = (line: Tree, list: string): string => `${line.source} ${list}`;

export function changeEncoder(): (line: Tree) => Tree {
  const previous = new Map<string, Map<string, number>>();
  return (line) => {
    const shorter = { ...line };
    for (const list of LISTS) {
      const items = line[list];
      if (!Array.isArray(items)) continue;
      const [before, now] = [previous.get(keyOf(line, list)), new Map<string, number>()];
      const parts: unknown[] = [];
      for (const [index, item] of items.entries()) {
        const text = JSON.stringify(item);
        const [place, last] = [before?.get(text), parts.at(-1)];
        now.set(text, index);
        if (place === undefined) parts.push(item);
        else if (Array.isArray(last) && last[0] + last[1] === place) last[1] += 1;
        else parts.push([place, 1] satisfies Repeat);
      }
      previous.set(keyOf(line, list), now);
      shorter[list] = parts;
    }
    return shorter;
  };
}

const repeatShape = z.tuple([z.int().min(0), z.int().min(1)]);

export function changeDecoder(): (line: Tree) => Tree {
  const previous = new Map<string, unknown[]>();
  return (line) => {
    const whole = { ...line };
    for (const list of LISTS) {
      const parts = line[list];
      if (!Array.isArray(parts)) continue;
      const before = previous.get(keyOf(line, list)) ?? [];
      const items = parts.flatMap((part) => {
        if (isTree(part)) return [part];
        const [start, count] = repeatShape.parse(part);
        if (start + count > before.length)
          throw new Error(`${list} of ${line.source} refers to a line that is missing`);
        return before.slice(start, start + count);
      });
      previous.set(keyOf(line, list), items);
      whole[list] = items;
    }
    return whole;
  };
}
