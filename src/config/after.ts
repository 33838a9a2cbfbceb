import { z } from 'zod';
import { OUTCOMES } from '../core/document.js';
import { duration, exactText, headers, httpUrl, listOf } from '../kit/values.js';

const command = exactText.optional().describe("A shell command for this outcome. It runs in the config file's folder.");

const webhook = z.strictObject({
  url: httpUrl,
  on: listOf(z.enum(OUTCOMES))
    .prefault([...OUTCOMES])
    .describe('The outcomes to report.'),
  headers: headers.optional(),
});

export const afterSchema = z.strictObject({
  verified: command,
  unproven: command,
  blocked: command,
  failed: command,
  timeout: duration('10ms').prefault('5m').describe('How long the command may take.'),
  webhook: z
    .preprocess(
      (value: string | z.input<typeof webhook>) => (typeof value === 'string' ? { url: value } : value),
      webhook,
    )
    .optional()
    .describe('A URL that gets a Slack-compatible message.'),
});
