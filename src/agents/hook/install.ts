// Merges the hook into an agent's settings, and leaves all else in them as it is.
import { existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { isTree, jsonOf } from '../../kit/json.js';
import { MB, readText } from '../../kit/text-input.js';
import { messageOf, UsageError } from '../../kit/usage-error.js';
import { writeWhole } from '../../kit/write-whole.js';
import type { Agent } from './agents.js';

const OUR_COMMAND = /(prodproof|cli[/\\]main\.js)\S* hook\b/;

/** Points our hooks among `entries` at `command`, and says whether there was one. */
function repoint(entries: unknown[], command: string): boolean {
  const hooks = entries
    .flatMap((entry) => (isTree(entry) && Array.isArray(entry.hooks) ? entry.hooks : [entry]))
    .filter(isTree);
  const ours = hooks.filter((hook) => hook.command === command || OUR_COMMAND.test(String(hook.command)));
  for (const hook of ours) hook.command = command;
  return ours.length > 0;
}

/** Returns whether the file had to be changed. */
export async function installHook(agent: Agent, file: string, command: string): Promise<boolean> {
  const text = existsSync(file) ? await readText(file, MB) : '';
  const settings = text.trim() === '' ? {} : jsonOf(text);
  const untouched = (why: string): UsageError =>
    new UsageError(`${file} ${why}, so it was left as it is. docs/agents.md shows what to add`);
  if (!isTree(settings)) throw untouched('is no plain JSON object (has it comments?)');
  const before = JSON.stringify(settings);
  const merged = { ...agent.base, ...settings, hooks: settings.hooks ?? {} };
  if (!isTree(merged.hooks)) throw untouched('has "hooks" that are no object');
  for (const event of agent.events) {
    const entries = merged.hooks[event] ?? [];
    if (!Array.isArray(entries)) throw untouched(`has "hooks.${event}" that is no list`);
    merged.hooks[event] = repoint(entries, command) ? entries : [...entries, agent.entry(command)];
  }
  if (JSON.stringify(merged) === before) return false;
  try {
    mkdirSync(dirname(file), { recursive: true });
    await writeWhole(file, `${JSON.stringify(merged, null, /^[ \t]+/m.exec(text)?.[0] ?? 2)}\n`);
  } catch (error) {
    throw new UsageError(`cannot write ${file}: ${messageOf(error)}`);
  }
  return true;
}
