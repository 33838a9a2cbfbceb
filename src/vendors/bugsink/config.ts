import { z } from 'zod';
import { caFile, headers, httpUrl, text } from '../../kit/values.js';

export const TOKEN_VARIABLE = 'BUGSINK_TOKEN';
export const CREDENTIALS = `a token that can read projects, issues and events in ${TOKEN_VARIABLE}`;

export const bugsinkSchema = z.strictObject({
  url: httpUrl
    .transform((url) => url.replace(/\/*(api\/canonical\/0\/?)?$/, ''))
    .optional()
    .describe('The default is BUGSINK_URL.'),
  project: text.optional().describe('Its slug, name or number. The default is BUGSINK_PROJECT.'),
  environment: text.prefault('production'),
  headers: headers.optional().describe('For a proxy in front of the server.'),
  ca: caFile,
});

export type BugsinkConfig = z.output<typeof bugsinkSchema> & { url: string; project: string };
