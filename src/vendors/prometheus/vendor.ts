import type { Traffic } from '../../kit/vendor.js';
import { prometheusSchema } from './config.js';

export const prometheus: Traffic<'prometheus', typeof prometheusSchema> = {
  key: 'prometheus',
  slot: 'traffic',
  schema: prometheusSchema.describe('Prometheus, or a store with its query API.'),
  open: async (config, setup) => [(await import('./source.js')).prometheusSource(config, setup)],
  init: {
    flag: '--prometheus <url>',
    help: 'a Prometheus that scrapes the app',
    example: 'http://prometheus:9090',
    section: (url, service) => ({ url, selector: `http_requests_total{job=${JSON.stringify(service)}}` }),
    look: async (config, setup) => (await import('./candidates.js')).sectionAt(config, setup),
  },
  withCounter: (config, name) => ({ ...config, selector: { ...config.selector, name } }),
};
