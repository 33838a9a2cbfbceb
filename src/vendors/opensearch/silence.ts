// Notices that a service which logged steadily has gone silent while its requests go on: its logs no longer arrive.
import { floorTo, MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import { duration, iso } from '../../core/words.js';
import type { Poll } from '../../kit/source.js';
import type { SearchApi } from './api.js';
import { countGroups, isHere, isThisRelease } from './groups.js';
import type { Layout } from './layouts.js';

/** The name of this loss in `tracker.acceptLoss`. */
export const SILENCE = 'silence';

/** Steady is a record in so many different seconds of the time before the last one. */
const STEADY = { seconds: 20, ofMs: 2 * MINUTE_MS };
/** A silence counts once it is so many times the longest pause of that time, and at least so long. */
const TOO_LONG = { pauses: 5, leastMs: 10 * SECOND_MS };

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
  const serving = groups.filter((one) => isHere(policy, one) && (one.lastAt >= live || !isThisRelease(policy, one)));
  const seconds = [...new Set(serving.map((one) => floorTo(one.lastAt, SECOND_MS)))].sort((a, b) => a - b);
  const longestPause = Math.max(...seconds.map((second, position) => second - (seconds[position - 1] ?? second)));
  if (seconds.length < STEADY.seconds || silentMs < TOO_LONG.pauses * longestPause) return undefined;
  return `the service logged steadily until ${iso(lastAt)}, and nothing has arrived for the ${duration(silentMs)} of requests since. Check the log pipeline. If this release logs less on purpose, add ${SILENCE} to tracker.acceptLoss`;
}
