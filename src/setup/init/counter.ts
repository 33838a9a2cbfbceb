// Asks the source of traffic what its counter of requests is called.
import type { Loaded } from '../../config/load.js';
import { namedIn } from '../../config/vendors.js';
import { Shared } from '../../kit/shared.js';
import { Gap } from '../../kit/source.js';
import { setupOf } from '../../run/sources.js';

const PATIENCE_MS = 5000;

export interface Counter {
  /** What to tell the user. */
  summary: string;
  /** The keys to set in the source's section. */
  keys?: Record<string, string>;
}

export async function lookForCounter(loaded: Loaded): Promise<Counter | undefined> {
  const [named] = namedIn('traffic', loaded.config.traffic);
  if (!named?.vendor.init.look) return undefined;
  const { vendor, section } = named;
  const shared = new Shared();
  try {
    const keys = await named.vendor.init.look(section, { ...setupOf(loaded, shared), requestTimeoutMs: PATIENCE_MS });
    return { keys, summary: loaded.secrets.hide(`Requests are counted in ${Object.values(keys).join(', ')}.`) };
  } catch (error) {
    if (!(error instanceof Gap)) throw error;
    return { summary: loaded.secrets.hide(`The counter in traffic.${vendor.key} is a guess: ${error.message}.`) };
  } finally {
    await shared.close();
  }
}
