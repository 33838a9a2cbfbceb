// Notices that a service which logged steadily has gone silent while its requests go on: its logs no longer arrive.
import { SECOND_MS } from '../../core/numbers.js';
import { isThisRelease } from '../../core/releases.js';
import { STEADY, silenceAfter, TOO_LONG } from '../../kit/silence.js';
import type { Poll } from '../../kit/source.js';
import type { SearchApi } from './api.js';
import { countGroups, isHere } from './groups.js';
import type { Layout } from './layouts.js';

/** Why errors may be missing, if they may. `lastAt` is the time of this release's newest record. */
export async function silenceSince(
  api: SearchApi,
  layouts: Layout[],
  lastAt: number,
  { policy, view: { live, lastRequestAt = 0 }, signal }: Poll,
): Promise<string | undefined> {
  const silentMs = lastRequestAt - lastAt;
  if (live === null || silentMs < TOO_LONG.leastMs) return undefined;
  const range = { from: lastAt - STEADY.ofMs, until: lastAt + 1 };
  const groups = await countGroups(api, { layouts, range, stepMs: SECOND_MS }, signal);
  // An app that is quiet otherwise may log much while it starts.
  const serving = groups.filter(
    (one) => isHere(policy, one) && (one.lastAt >= live || !isThisRelease(policy, one.version)),
  );
  return silenceAfter(
    serving.map((one) => one.lastAt),
    lastAt,
    silentMs,
  );
}
