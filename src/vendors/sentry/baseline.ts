// The baseline from Sentry: the sessions and errors of the other releases in this environment, before the window.
import { ceilTo, floorTo, MINUTE_MS, SECOND_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { addRange, type Range } from '../../core/ranges.js';
import { isThisRelease } from '../../core/releases.js';
import { baselineSource, type PastReport } from '../../kit/baseline.js';
import type { Source } from '../../kit/source.js';
import type { Params, SentryApi } from './api.js';
import type { Counters } from './counters.js';
import { listPast } from './past-issues.js';
import { searchPast } from './past-search.js';
import { binsOf, hiddenErrors, mayHideErrors, stepsOf } from './past-steps.js';
import { pastDrops, pastSessions } from './past-tables.js';
import type { Table } from './series.js';
import { SESSIONS } from './sessions.js';

const MOST_RELEASES = 10;
/** Without sessions to set the steps, a long lookback gets longer ones. */
const MOST_STEPS = 720;
const TOO_MANY =
  'Sentry had more releases or issues before the window than can be read, so the baseline may be too low';

/** The last bucket can hold the first sessions of this deploy, so it only continues an attempt. */
function timesWithSessions(policy: Policy, { cells, stepMs }: Table, range: Range): Range[] {
  const starts = new Set(cells.filter(({ by }) => isThisRelease(policy, by.release ?? null)).map(({ start }) => start));
  return [...starts]
    .filter((start) => start + stepMs <= range.until || starts.has(start - stepMs))
    .map((start) => ({ from: start, until: start + stepMs }));
}

export async function readBaseline(
  api: SentryApi,
  counters: Counters,
  policy: Policy,
  given: Range,
): Promise<PastReport> {
  // Events have whole seconds. Services of one project end at a whole minute, and so can share their answers.
  const until = floorTo(given.until, policy.errors.siblings ? MINUTE_MS : SECOND_MS);
  const asked = { from: Math.min(given.from, until - SECOND_MS), until };
  const table = await pastSessions(api, policy.tracker.environment, asked);
  const cells = table?.cells ?? [];
  const hasSessions = table && cells.some(({ by }) => !isThisRelease(policy, by.release ?? null));
  const stepMs = hasSessions ? table.stepMs : ceilTo((until - asked.from) / MOST_STEPS, MINUTE_MS);
  const range = { from: floorTo(asked.from, stepMs), until };
  const ofSessions = [...new Set(cells.map(({ by }) => by.release ?? null))];
  const question = { policy, range, ofSessions, sessionsUntil: hasSessions ? ceilTo(until, stepMs) : until };
  const events = await counters.use((counter) => (counter === counters.events ? searchPast : listPast)(api, question));

  const sessions = cells.filter(({ by }) => events.releases.includes(by.release ?? null));
  const isEmpty = events.releases.length + events.counts.length === 0;
  const bins = isEmpty ? [] : binsOf(range, stepMs, sessions, events.counts);
  // Among the events that were not read may be ignored ones, whose bad sessions must not count.
  const drops = !isEmpty && !events.more && mayHideErrors(policy, bins) ? await pastDrops(api, range) : null;
  return {
    kind: 'baseline',
    origin: 'tracker',
    series: stepsOf(bins, drops ? hiddenErrors(policy, bins, drops) : [], until),
    slices: [],
    releases: events.releases.filter((release) => release !== null).slice(0, MOST_RELEASES),
    attempts: [...events.attempts, ...(table ? timesWithSessions(policy, table, range) : [])]
      .map((one) => ({ from: Math.max(one.from, given.from), until: Math.min(one.until, given.until) }))
      .filter((one) => one.from < one.until)
      .reduce(addRange, []),
    ...((events.more || table?.crowded) && { notes: [TOO_MANY] }),
  };
}

export function pastSource(api: SentryApi, counters: Counters): Source {
  const { org, project } = api.config;
  const shown: Params = [
    ['project', project],
    ['field', SESSIONS.field],
    ...SESSIONS.params,
    ['statsPeriod', '24h'],
    ['interval', '1h'],
  ];
  return baselineSource({
    id: 'sentry:baseline',
    name: `Sentry's past of ${org}/${project}`,
    reproduce: api.reproduce(api.orgPath('sessions'), shown),
    onDemand: true,
    read: (range, { policy }) => readBaseline(api, counters, policy, range),
  });
}
