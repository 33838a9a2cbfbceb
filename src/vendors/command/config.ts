import { z } from 'zod';
import { duration, flag, text } from '../../kit/values.js';

const settings = z.strictObject({
  run: text.describe('A shell command that prints the events of a time as JSON.'),
  send: text.optional().describe('A shell command that logs the test event.'),
  environment: text.prefault('production'),
  timeout: duration('100ms').prefault('30s').describe('How long one call may take.'),
  interval: duration().optional().describe('The least time between two reads of the window.'),
  losses: flag.prefault(false).describe('Each answer says how many records were lost.'),
});

export type CommandConfig = z.output<typeof settings>;

export const commandSchema = z
  .union([text, settings], { error: 'must be a command, or a map with `run`' })
  .transform((value): CommandConfig => (typeof value === 'string' ? settings.parse({ run: value }) : value));
