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
