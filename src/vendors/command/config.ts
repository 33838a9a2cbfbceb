// The section of the config, and what the program prints.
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

export const PROTOCOL = 1;
export const ERROR_LEVELS = ['error', 'fatal', 'critical', 'alert', 'emergency', 'panic'] as const;
const OTHER_LEVELS = ['trace', 'debug', 'info', 'notice', 'warn', 'warning'] as const;
/** A group that lies across the start of the window counts whole against the release, so it has to be short. */
const MOST_SECONDS = 60;

const count = z.int().min(0);

const event = z.strictObject({
  time: z.iso.datetime({ offset: true }).describe('When it happened, or when its group starts.'),
  seconds: z.number().min(0).max(MOST_SECONDS).optional().describe('How long the group is.'),
  release: z.string().nullable().describe('Null if the record names none.'),
  level: z.enum([...OTHER_LEVELS, ...ERROR_LEVELS]),
  count: count.optional().describe('The default is 1.'),
  environment: z.string().optional().describe('The default is the one that was asked for.'),
  kind: z.string().optional().describe('What errors of one kind have in common, such as their type and message.'),
  new: z.boolean().optional().describe('Whether this release is the first with this kind of error.'),
  link: z.url({ protocol: /^https?$/ }).optional(),
});

/** An unknown key or level is refused, since a misspelt one would hide errors. */
export const answerSchema = z.strictObject({
  protocol: z.literal(PROTOCOL),
  events: z.array(event).describe('Of every release and level.'),
  incomplete: z.string().min(1).optional().describe('Why events may be missing from this answer.'),
  lost: z
    .record(z.string().regex(/^[\w.-]{1,60}$/), count)
    .optional()
    .describe('How many records of this time never arrived, by the reason.'),
});

export type PrintedEvent = z.output<typeof event>;
