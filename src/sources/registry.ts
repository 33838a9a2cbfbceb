// The config sections of the sources. A new vendor adds a line here and one in open.ts.
import { dockerSchema } from './docker/config.js';
import { metricsSchema } from './metrics/config.js';

export const containerSchemas = {
  docker: dockerSchema.optional(),
};

export const trafficSchemas = {
  metrics: metricsSchema.optional().describe("The app's own metrics pages."),
};
