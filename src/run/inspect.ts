// Reads a config's sources by hand, outside a run, for `doctor` and `falsify`.
import type { Loaded } from '../config/load.js';
import { MINUTE_MS } from '../core/numbers.js';
import type { Observation } from '../core/observations.js';
import type { Policy } from '../core/policy.js';
import { Shared } from '../kit/shared.js';
import { readOnce, type Source } from '../kit/source.js';
import { defaultOut } from '../store/project.js';
import { intake } from './conduct.js';
import { policyOf } from './policy.js';
import { openSources, type RunSetup, setupOf } from './sources.js';

const LOOKBACK_MS = 15 * MINUTE_MS;

export interface Inspection {
  setup: RunSetup;
  policy: Policy;
  sources: Source[];
  /** One read, as if the release were live. A baseline is that of a deploy at this moment. */
  read(source: Source): Promise<Observation | null>;
}

export async function inspect<Result>(
  loaded: Loaded,
  work: (inspection: Inspection) => Promise<Result>,
): Promise<Result> {
  const shared = new Shared();
  const setup = setupOf(loaded, shared);
  let sources: Source[] = [];
  try {
    sources = await openSources(setup, defaultOut());
    const startedAt = Date.now();
    const since = startedAt - LOOKBACK_MS;
    const policy = policyOf(loaded, sources, { startedAt, since, command: 'prodproof doctor', commit: null });
    const view = {
      windowStart: since,
      live: startedAt,
      marks: [since, startedAt],
      observationEnd: null,
      tagSeen: false,
      baselineEnd: startedAt,
      needsBaseline: true,
      needsTopUp: false,
    };
    const read = async (source: Source): Promise<Observation | null> => {
      const began = Date.now();
      const report = await readOnce(source, { policy, view, signal: shared.signal, notBefore: began });
      return report && intake(source.id, report, began, loaded.secrets);
    };
    return await work({ setup, policy, sources, read });
  } finally {
    await Promise.all(sources.map((source) => source.close?.()));
    await shared.close();
  }
}
