import type { Traffic } from '../../kit/vendor.js';
import { accessLogSchema } from './config.js';

export const accessLog: Traffic<'accessLog', typeof accessLogSchema> = {
  key: 'accessLog',
  slot: 'traffic',
  schema: accessLogSchema.describe("A proxy's or server's access log on this machine."),
  open: async (config, setup) => (await import('./source.js')).accessLogSources(config, setup),
  init: {
    flag: '--access-log <path>',
    help: 'an access log on this machine',
    example: '/var/log/nginx/access.log',
    section: (path) => ({ path }),
  },
};
