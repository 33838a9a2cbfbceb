import type { Traffic } from '../../kit/vendor.js';
import { metricsSchema } from './config.js';

export const metrics: Traffic<'metrics', typeof metricsSchema> = {
  key: 'metrics',
  slot: 'traffic',
  schema: metricsSchema.describe("The app's own metrics pages."),
  open: async (config, setup) => (await import('./source.js')).metricsSources(config, setup),
  init: {
    flag: '--metrics <url>',
    help: "the app's metrics page",
    example: 'http://localhost:9464/metrics',
    section: (url) => ({ urls: [url], counter: 'http_requests_total' }),
    look: async (config, setup) => ({ counter: await (await import('./candidates.js')).counterAt(config, setup) }),
    async lookForJobs(config, setup) {
      const found = await (await import('./candidates.js')).jobCounterAt(config, setup);
      return { ...found, keys: { counter: found.name } };
    },
  },
  // Two scrapes rarely show that several workers take turns at one URL, each with counters of its own.
  extraReads: 30,
  withCounter: (config, counter) => ({ ...config, counter }),
};
