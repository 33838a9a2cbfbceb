// The few fields of PM2's list that are read. All others, and with them the app's environment, are dropped here.
import { z } from 'zod';

/** PM2 keeps a setting as it was given, and an environment variable of the same name overwrites it. */
const setting = z.coerce.number().positive().optional().catch(undefined);

const processShape = z.object({
  /** `_old_3` while a reload replaces number 3. */
  pm_id: z.union([z.number(), z.string()]).transform(String),
  name: z.string(),
  monit: z.object({ memory: z.number() }).optional().catch(undefined),
  pm2_env: z.object({
    status: z.string(),
    /** The last start or restart on purpose. Null once PM2 has given up. */
    created_at: z.number().nullish(),
    /** The last start of any kind. */
    pm_uptime: z.number().optional(),
    /** Restarts of every kind, over all deploys. */
    restart_time: z.number().default(0),
    /** Ends within `min_uptime` of a start, soon after `created_at`. */
    unstable_restarts: z.number().default(0),
    exit_code: z.number().nullish(),
    /** From the app's package.json, or "N/A". */
    version: z.string().optional().catch(undefined),
    kill_timeout: setting,
    min_uptime: setting,
    max_restarts: setting,
    max_memory_restart: setting,
  }),
});

export const listShape = z.object({ args: z.tuple([z.array(processShape)]) }).transform(({ args }) => args[0]);

export type Process = z.output<typeof processShape>;
