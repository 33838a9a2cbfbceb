// What `doctor` can tell from rows of events: will the next release be seen, and how many errors are usual?
import { sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { describeTag } from '../../core/releases.js';
import { list } from '../../core/words.js';
import { type Diagnosis, type Load, risk } from '../diagnosis.js';
import { isIgnoredIssue, isOfReleaseBefore } from './past.js';
import { type EventRow, tagsOf } from './rows.js';

const TOPIC = 'release';

/** A healthy release has no errors, so something else has to carry its name. */
export function releaseLine({ tracker: { environment }, advice }: Policy, rows: EventRow[]): Diagnosis {
  const tags = tagsOf(rows.filter(({ isError }) => !isError)).sort((a, b) => b.lastAt - a.lastAt);
  const releases = tags.flatMap((tag) => (tag.environment === environment && tag.release) || []);
  if (releases.length > 0)
    return { level: 'ok', topic: TOPIC, text: `the app announces its release in ${environment}: ${list(releases)}` };
  if (tags.length === 0)
    return risk(
      TOPIC,
      'nothing but errors names a release, so a healthy one would not be seen',
      advice.announceRelease,
    );
  return risk(
    TOPIC,
    `no release is announced in ${environment}, only ${list(tags.map(describeTag))}`,
    tags.some(({ release }) => release)
      ? `Correct ${advice.environmentSetting}.`
      : `Set the app's ${advice.releaseSetting}.`,
  );
}

/** The errors from `from` on. The traffic source has to supply the requests. */
export function loadSince(policy: Policy, from: number, rows: EventRow[]): Load {
  const counts = (row: EventRow): boolean =>
    row.isError && row.from >= from && isOfReleaseBefore(policy, row) && !isIgnoredIssue(policy, row);
  return { requests: 0, errors: sumOf(rows.filter(counts), ({ count }) => count) };
}
