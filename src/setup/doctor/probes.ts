// Whether a probe would pass, going by the release that answers now.
import type { Observation } from '../../core/observations.js';
import { answersAs } from '../../core/releases.js';
import { list } from '../../core/words.js';
import { type Diagnosis, failure, risk } from '../../kit/diagnosis.js';
import { faultOf } from '../../probes/answer.js';

const TOPIC = 'url';

/** `tracked` has the releases that the tracker hears from. The probe's answer should name one of them. */
export function probeLine(name: string, seen: Observation | null, tracked: string[]): Diagnosis {
  if (seen?.kind !== 'probe') return failure(TOPIC, name, seen?.kind === 'gap' ? seen : { detail: 'no answer' });
  if (seen.status === undefined)
    return failure(TOPIC, name, { ...seen, next: 'Check the URL. It must lead to the app itself, from this machine.' });
  if (seen.cache) return risk(TOPIC, `${name} was answered by a cache`, 'Probe a path that the cache passes through.');
  const fault = faultOf(seen);
  if (fault) return risk(TOPIC, `${name} ${fault}`, 'Unless the deploy changes that, the probe will not pass.');
  const { release } = seen;
  const text = `${name} answers ${seen.status}${release ? ` as ${release}` : ''}`;
  if (!release || tracked.length === 0 || tracked.some((one) => answersAs(one, release)))
    return { level: 'ok', topic: TOPIC, text };
  return risk(
    TOPIC,
    `${text}, but the tracker hears from ${list(tracked)}`,
    "A run needs one name for both. Have the app report the same release to each, or correct the probe's `release`.",
  );
}
