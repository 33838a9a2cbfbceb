// The config sections of the sources. A new vendor adds a line here and one in open.ts.
import { accessLogSchema } from './access-log/config.js';
import { dockerSchema } from './docker/config.js';
import { kubernetesSchema } from './kubernetes/config.js';
import { metricsSchema } from './metrics/config.js';
import { prometheusSchema } from './prometheus/config.js';

export const containerSchemas = {
  docker: dockerSchema.optional(),
  kubernetes: kubernetesSchema.optional(),
};

export const trafficSchemas = {
  metrics: metricsSchema.optional().describe("The app's own metrics pages."),
  prometheus: prometheusSchema.optional().describe('Prometheus, or a store with its query API.'),
  accessLog: accessLogSchema.optional().describe("A proxy's or server's access log on this machine."),
};
