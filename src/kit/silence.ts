// A service that logged steadily has gone silent while its requests go on: its logs no longer arrive.
import { floorTo, MINUTE_MS, SECOND_MS } from '../core/numbers.js';
import { duration, iso } from '../core/words.js';

/** The name of this loss in `tracker.acceptLoss`. */
export const SILENCE = 'silence';
export const SILENCE_ACCEPTED = 'The logs went silent while requests went on, which tracker.acceptLoss accepts';

/** Steady is a record in so many different seconds of the time before the last one. */
export const STEADY = { seconds: 20, ofMs: 2 * MINUTE_MS };
/** A silence counts once it is so many times the longest pause of that time, and at least so long. */
export const TOO_LONG = { pauses: 5, leastMs: 10 * SECOND_MS };

/** Why errors may be missing, if they may. `times` are those of the records up to the newest, at `lastAt`. */
export function silenceAfter(times: number[], lastAt: number, silentMs: number): string | undefined {
  const recent = times.filter((at) => at >= lastAt - STEADY.ofMs && at <= lastAt);
  const seconds = [...new Set(recent.map((at) => floorTo(at, SECOND_MS)))].sort((a, b) => a - b);
  const longestPause = Math.max(...seconds.map((second, position) => second - (seconds[position - 1] ?? second)));
  if (seconds.length < STEADY.seconds || silentMs < Math.max(TOO_LONG.leastMs, TOO_LONG.pauses * longestPause))
    return undefined;
  return `the service logged steadily until ${iso(lastAt)}, and nothing has arrived for the ${duration(silentMs)} of requests since. Check the log pipeline. If this release logs less on purpose, add ${SILENCE} to tracker.acceptLoss`;
}
