import { z } from 'zod';
import { resourceSchema } from '../../kit/traffic/config.js';
import { RESULT_LABELS } from '../../kit/traffic/result.js';
import { caFile, headers, httpUrl, listOf, parsed, refuse, text } from '../../kit/values.js';

export const metricsSchema = z.strictObject({
  urls: listOf(httpUrl)
    .refine((urls) => urls.length > 0, 'needs at least one URL')
    .refine((urls) => new Set(urls).size === urls.length, 'lists a URL twice, which would count its requests twice')
    .describe('One URL for each replica, not that of a load balancer.'),
  counter: parsed((name) =>
    /^[A-Za-z_:][\w:.]*$/.test(name) ? name : refuse("must be a metric's name, without labels"),
  )
    .prefault('http_requests_total')
    .describe("The counter of requests, or a histogram's _count."),
  match: z
    .record(
      z.string().refine((label) => !RESULT_LABELS.includes(label), 'must not be a status, which could hide failures'),
      listOf(text),
    )
    .optional()
    .describe("Labels and values that pick this service's series from a proxy's page. * is a wildcard."),
  resource: resourceSchema.optional(),
  headers: headers.optional(),
  ca: caFile,
});

export type MetricsConfig = z.output<typeof metricsSchema>;
