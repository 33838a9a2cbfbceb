import { z } from 'zod';
import { labelName } from '../../kit/traffic/config.js';
import { listOf, text } from '../../kit/values.js';

export const accessLogSchema = z.strictObject({
  path: listOf(text)
    .refine(
      (paths) => paths.length > 0 && new Set(paths).size === paths.length,
      'needs at least one file, and each only once',
    )
    .describe('The log, or a list of logs. Combined format and JSON lines are told apart by each line.'),
  fields: z
    .strictObject({
      time: labelName,
      status: labelName,
      path: labelName,
      agent: labelName,
      duration: labelName,
      upstreamStatus: labelName,
      cache: labelName,
      release: labelName,
    })
    .prefault({})
    .describe('The names of JSON fields that have no usual one. A dot goes into an object.'),
  durationUnit: z.enum(['s', 'ms', 'us', 'ns']).optional().describe('The unit of fields.duration. The default is s.'),
  match: z
    .record(z.string(), text)
    .prefault({})
    .describe("JSON fields and their values that pick this service's lines from a shared log."),
  ignoreAgents: listOf(text).prefault([]).describe('Parts of the user agents of more monitors.'),
});

export type AccessLogConfig = z.output<typeof accessLogSchema>;
