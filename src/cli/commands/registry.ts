import type { Command } from 'commander';

export interface Registry {
  program: Command;
  /** Takes a command's exit code. */
  finish(result: Promise<number>): Promise<void>;
  /** The arguments before `--`, and the command after it that `gate` guards. */
  own: string[];
  guarded: string[];
}

export const NOT_VERIFIED = ['unproven', 'blocked', 'failed'];

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
export const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
