// Upgrades the lines of an observations.jsonl that prodproof 0.1.0 wrote.
import { isTree, type Tree } from '../json.js';

export const FORMAT_1 = 'prodproof/1';

export function upgradeFormat1(schema: string): (line: Tree) => unknown {
  return (line) =>
    line.kind === 'run' && isTree(line.policy)
      ? { ...line, schema, policy: { ...line.policy, version: '0.1.0', rules: 1 } }
      : line;
}
