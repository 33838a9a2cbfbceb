// The agents that the hook can be installed in, and how they start prodproof.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export interface Agent {
  /** From the project's folder, or the home folder. */
  file: string;
  events: string[];
  entry(command: string): object;
  /** Keys that the file must have. */
  base?: object;
  note?: string;
}

const grouped =
  (timeout: number) =>
  (command: string): object => ({ hooks: [{ type: 'command', command, timeout }] });

export const AGENTS: Record<string, Agent> = {
  claude: { file: '.claude/settings.json', events: ['Stop', 'SubagentStop'], entry: grouped(20) },
  codex: {
    file: '.codex/hooks.json',
    events: ['Stop', 'SubagentStop'],
    entry: grouped(20),
    note: 'Codex skips a new hook until you trust it.',
  },
  // Gemini's timeout is in milliseconds.
  gemini: { file: '.gemini/settings.json', events: ['AfterAgent'], entry: grouped(20_000) },
  cursor: {
    file: '.cursor/hooks.json',
    events: ['afterAgentResponse', 'stop', 'subagentStop'],
    entry: (command) => ({ command, timeout: 20 }),
    base: { version: 1 },
  },
};

/** How an agent can run prodproof. npm and npx put a project's own programs on the PATH only for their children. */
export function launcher(): string[] {
  const folders = (process.env.PATH ?? '').split(delimiter).filter((folder) => !folder.includes('node_modules'));
  return folders.some((folder) => existsSync(join(folder, 'prodproof')))
    ? ['prodproof']
    : ['node', fileURLToPath(new URL('../../cli/main.js', import.meta.url))];
}
