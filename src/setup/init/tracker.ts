// The tracker that the flags of `init` choose, and its section of the config.
import { NO_TRACKER } from '../../config/no-tracker.js';
import { DEFAULT_TRACKER, vendorsOf } from '../../config/vendors.js';
import type { Environment } from '../../kit/environment.js';
import { isTree } from '../../kit/json.js';
import type { Tracker } from '../../kit/vendor.js';

export interface ChosenTracker {
  vendor: Tracker;
  section: unknown;
  /** The section's keys, where it is a map. */
  keys: Record<string, unknown>;
}

export function chooseTracker(
  flags: Partial<Record<string, string>>,
  isWanted: boolean,
  env: Environment,
): ChosenTracker {
  if (!isWanted) return { vendor: NO_TRACKER, section: false, keys: {} };
  const vendor =
    vendorsOf('tracker').find(({ key, init }) => init.choice && flags[key] !== undefined) ?? DEFAULT_TRACKER;
  const given = Object.entries(vendor.variables).map(([name, key]) => [key, flags[key] ?? env[name]]);
  const section =
    vendor.init.choice?.section(flags[vendor.key] ?? '', flags) ??
    Object.fromEntries(given.filter(([key = '', value]) => value && !vendor.secrets.keys.includes(key)));
  return { vendor, section, keys: isTree(section) ? section : {} };
}
