// Bugsink's part of `doctor`.
import { HOUR_MS, SECOND_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { since } from '../../core/ranges.js';
import { plural } from '../../core/words.js';
import { type Diagnosis, failure, risk } from '../../kit/diagnosis.js';
import { type EventRow, loadSince, releaseLine } from '../../kit/events.js';
import { Gap } from '../../kit/source.js';
import type { TrackerState } from '../../kit/vendor.js';
import type { BugsinkApi } from './api.js';
import { EventReader, rowOf } from './reader.js';

const TOPIC = 'tracker';
const ALLOWANCE = { calls: 300, ms: 15 * SECOND_MS };
const ISSUES_TO_SAMPLE = 20;

const NO_DROPS: Diagnosis = {
  level: 'warn',
  topic: TOPIC,
  text: 'Bugsink does not report what it drops, so only a quota that also refuses the test event is noticed',
};

/** The newest event of some issues, messages first. The beacon is as old as the last deploy. */
async function sampleOfIssues(api: BugsinkApi): Promise<EventRow[]> {
  const isMessage = ({ calculated_type: type }: { calculated_type: string }): number =>
    Number(['Log Message', '?'].includes(type));
  const issues = (await api.issues()).items.sort((a, b) => isMessage(b) - isMessage(a));
  const rows: (EventRow | null)[] = [];
  for (const issue of issues.slice(0, ISSUES_TO_SAMPLE)) {
    const [event] = (await api.events(issue.id)).items;
    const tags = event && (await api.tagsOf(event.id));
    if (event && tags) rows.push(rowOf(api, { issue, event, tags }, 0));
  }
  return rows.filter((row) => row !== null);
}

async function examine(api: BugsinkApi, policy: Policy): Promise<TrackerState> {
  const hourAgo = policy.startedAt - HOUR_MS;
  const { rows, listed, incomplete, evicted } = await new EventReader(api).read(since(hourAgo), ALLOWANCE);
  const keepsNothing = (await api.project()).retention_max_event_count === 0;
  const lines: (Diagnosis | false)[] = [
    { level: 'ok', topic: TOPIC, text: `${api.name} has ${plural(listed.length, 'event')} in the last hour` },
    incomplete !== undefined && {
      level: 'warn',
      topic: TOPIC,
      text: `a run may be slow, or fall behind: ${incomplete}`,
      next: 'Have the app send fewer events.',
    },
    (keepsNothing || evicted > 0) &&
      risk(TOPIC, 'it deletes events that are not an hour old', "Raise the project's retention."),
    releaseLine(policy, [...rows, ...(await sampleOfIssues(api))]),
    NO_DROPS,
  ];
  const load = incomplete === undefined ? loadSince(policy, hourAgo, rows) : undefined;
  return { lines: lines.filter((line) => line !== false), load };
}

export const examineBugsink = (api: BugsinkApi, policy: Policy): Promise<TrackerState> =>
  examine(api, policy).catch((error) =>
    error instanceof Gap ? { lines: [failure(TOPIC, api.name, error.report)] } : Promise.reject(error),
  );
