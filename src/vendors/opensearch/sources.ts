// The sources of this tracker, and its baseline: the errors of the releases before, by the minute. The core sets them
// against the traffic source's requests.
import { addTo, ceilTo, floorTo, MINUTE_MS } from '../../core/numbers.js';
import type { Step } from '../../core/observations.js';
import { addRange, type Range } from '../../core/ranges.js';
import { isThisRelease } from '../../core/releases.js';
import { number } from '../../core/words.js';
import { baselineSource, type PastReport } from '../../kit/baseline.js';
import { Gap, type Poll, type Setup, type Source } from '../../kit/source.js';
import { SearchApi, userSearch } from './api.js';
import { canarySource } from './canary.js';
import type { OpenSearchConfig } from './config.js';
import { errorsSource } from './errors.js';
import { countGroups, type Group, isError, isHere, ofReleasesBefore } from './groups.js';
import { layoutsIn, mentionsService } from './layouts.js';
import { type Records, readRecords } from './records.js';

const MOST_STEPS = 720;
const MOST_RELEASES = 10;
const MOST_RECORDS = 20_000;

/** The times of the errors that only `errors.ignoreIssues` leaves out. Their kind shows only in the records themselves. */
async function ignoredIssues(
  api: SearchApi,
  groups: Group[],
  range: Range,
  { policy, signal }: Poll,
): Promise<number[]> {
  const { ignoreIssues, ignoreQueries } = policy.errors;
  if (ignoreIssues.length === 0) return [];
  const records: Records = new Map();
  const { unread } = await readRecords(api, { groups, range, most: MOST_RECORDS, ignoreQueries }, records, signal);
  if (unread > 0) {
    throw new Gap('too_large', `errors.ignoreIssues cannot be applied to over ${number(MOST_RECORDS)} errors`, {
      next: 'Shorten compare.lookback, or use errors.ignoreQueries.',
    });
  }
  const ids = new Set(ignoreIssues.map((id) => id.toUpperCase()));
  return [...records.values()]
    .filter(({ kind, ignoredBy }) => kind && ids.has(kind.id) && !ignoredBy)
    .map(({ at }) => at);
}

async function readPast(api: SearchApi, range: Range, poll: Poll): Promise<PastReport> {
  const { policy, signal } = poll;
  const stepMs = ceilTo((range.until - range.from) / MOST_STEPS, MINUTE_MS);
  const layouts = await layoutsIn(api, range, signal);
  const without = policy.errors.ignoreQueries.map(userSearch);
  const all = await countGroups(api, { layouts, range, stepMs, without }, signal);
  const groups = ofReleasesBefore(policy, all);
  if (groups.length === 0) return { kind: 'absent', detail: 'no other release has records from before the window' };

  const errors = new Map<number, number>();
  for (const { firstAt, count } of groups.filter(isError)) addTo(errors, floorTo(firstAt, stepMs), count);
  for (const at of await ignoredIssues(api, groups.filter(isError), range, poll))
    addTo(errors, floorTo(at, stepMs), -1);
  const series: Step[] = [];
  for (let start = floorTo(range.from, stepMs); start < range.until; start += stepMs) {
    const [from, until] = [Math.max(start, range.from), Math.min(start + stepMs, range.until)];
    series.push({ from, until, requests: 0, errors: Math.max(0, errors.get(start) ?? 0) });
  }
  return {
    kind: 'baseline',
    origin: 'tracker',
    series,
    releases: [...new Set(groups.flatMap(({ version }) => version ?? []))].slice(0, MOST_RELEASES),
    attempts: all
      .filter((group) => isHere(policy, group) && isThisRelease(policy, group.version))
      .map(({ firstAt, lastAt }) => ({ from: firstAt, until: lastAt + 1 }))
      .reduce(addRange, []),
  };
}

const pastSource = (api: SearchApi): Source =>
  baselineSource({
    id: 'opensearch:baseline',
    name: api.name,
    reproduce: api.reproduce(mentionsService(api.config)),
    onDemand: true,
    read: (range, poll) => readPast(api, range, poll),
  });

export function opensearchSources(config: OpenSearchConfig, setup: Setup): Source[] {
  const api = new SearchApi(config, setup);
  return [errorsSource(api), canarySource(api), pastSource(api)];
}
