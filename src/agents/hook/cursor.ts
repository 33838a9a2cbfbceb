// Cursor's stop event has no text, so what a response said waits in a file from the event that has.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isTree, jsonOf, type Tree } from '../../kit/json.js';
import type { Statement } from './statement.js';

function fileOf({ conversation_id }: Tree, out: string): string {
  const name = String(conversation_id).replace(/[^\w-]/g, '_');
  return join(out, 'claims', `${name.slice(0, 100)}.json`);
}

/** Most responses claim nothing, and leave no file. */
export function keepStatement(input: Tree, out: string, statement: Statement): void {
  const file = fileOf(input, out);
  rmSync(file, { force: true });
  if (!statement.claimed && !statement.saysDone && !(statement.admitsNoProof && existsSync(out))) return;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify(statement));
}

export function takeStatement(input: Tree, out: string): Statement | undefined {
  const file = fileOf(input, out);
  const kept = existsSync(file) ? jsonOf(readFileSync(file, 'utf8')) : undefined;
  rmSync(file, { force: true });
  return isTree(kept) ? (kept as unknown as Statement) : undefined;
}
