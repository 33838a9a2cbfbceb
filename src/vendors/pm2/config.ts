import { z } from 'zod';
import { text } from '../../kit/values.js';

export const pm2Schema = z.strictObject({
  name: text.describe("The app's name in PM2. All of its instances are watched."),
  home: text.optional().describe("PM2's folder. The default is PM2_HOME, or .pm2 in the home folder."),
});

export type Pm2Config = z.output<typeof pm2Schema>;
