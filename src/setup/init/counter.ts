// Asks the source of traffic what its counter of requests is called.
import type { Loaded } from '../../config/load.js';
import { namedIn } from '../../config/vendors.js';
import { list } from '../../core/words.js';
import { Shared } from '../../kit/shared.js';
import { Gap } from '../../kit/source.js';
import type { FailWhen } from '../../kit/traffic/config.js';
import { setupOf } from '../../run/sources.js';

const PATIENCE_MS = 5000;

export interface Counter {
  /** What to tell the user. */
  summary: string;
  /** The keys to set in the source's section. */
  keys?: Record<string, unknown>;
  failWhen?: FailWhen;
}

export async function lookForCounter(loaded: Loaded): Promise<Counter | undefined> {
  const [named] = namedIn('traffic', loaded.config.traffic);
  if (!named) return undefined;
  const { vendor, section } = named;
  const shared = new Shared();
  try {
    const setup = { ...setupOf(loaded, shared), requestTimeoutMs: PATIENCE_MS };
    if (loaded.config.probes.length === 0) {
      const jobs = await vendor.init.lookForJobs?.(section, setup);
      if (!jobs) return { summary: `Check that traffic.${vendor.key} counts jobs, and that traffic.failWhen fits it.` };
      const summary = `Jobs are counted in ${jobs.name}. These count as good so far: ${list(jobs.good, 10) || 'none'}.`;
      return { keys: jobs.keys, failWhen: jobs.failWhen, summary: loaded.secrets.hide(summary) };
    }
    const keys = await vendor.init.look?.(section, setup);
    return keys && { keys, summary: loaded.secrets.hide(`Requests are counted in ${Object.values(keys)[0]}.`) };
  } catch (error) {
    if (!(error instanceof Gap)) throw error;
    return { summary: loaded.secrets.hide(`The counter in traffic.${vendor.key} is a guess: ${error.message}.`) };
  } finally {
    await shared.close();
  }
}
