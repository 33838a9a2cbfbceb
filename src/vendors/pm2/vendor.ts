import type { Platform } from '../../kit/vendor.js';
import { pm2Schema } from './config.js';

export const pm2: Platform<'pm2', typeof pm2Schema> = {
  key: 'pm2',
  slot: 'platform',
  schema: pm2Schema,
  open: async (config, { id, image }, setup) => (await import('./source.js')).pm2Source(config, image, id, setup),
  example: { name: 'shop' },
  choice: { flag: '--pm2 <name>', help: 'an app under PM2 to watch', section: (name) => ({ name }) },
};
