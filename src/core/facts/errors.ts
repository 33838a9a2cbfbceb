// This release's error events, by time and issue. The tracker counts them, and the sums are made here.
import { addTo, floorTo, SECOND_MS, sumOf } from '../numbers.js';
import type { ErrorBucket, Issue, Observed } from '../observations.js';
import type { Policy } from '../policy.js';
import { before, liesIn, overlaps, type Range, since } from '../ranges.js';
import type { ErrorFacts, Facts, Occurrence } from './state.js';
import { windowStartOf } from './window.js';

export function absorbErrors(known: ErrorFacts | null, seen: Observed<'errors'>): ErrorFacts {
  const { recount } = seen;
  const earlier = known?.buckets ?? [];
  const buckets = recount ? [...earlier.filter(({ from }) => from < recount.from), ...recount.buckets] : earlier;
  const issues = known?.issues ?? new Map<string, Issue>();
  for (const issue of seen.issues) issues.set(issue.id, issue);
  return { last: seen, buckets, firstBuckets: known?.firstBuckets ?? buckets, issues };
}

/** Trackers stamp events in whole seconds. */
export const eventsFrom = (windowStart: number): number => floorTo(windowStart, SECOND_MS);

function ignoreRuleFor({ errors }: Policy, { issues }: ErrorFacts, bucket: ErrorBucket): string | undefined {
  const names = (rule: string): boolean =>
    rule.toUpperCase() === bucket.issue?.toUpperCase() || rule === issues.get(bucket.issue ?? '')?.alias;
  return errors.ignoreIssues.find(names) ?? bucket.ignoredBy;
}

function total(policy: Policy, facts: Facts, keep: (bucket: ErrorBucket) => boolean, first = false): number {
  const { errors } = facts.tracker;
  if (!errors) return 0;
  return sumOf(first ? errors.firstBuckets : errors.buckets, (bucket) =>
    keep(bucket) && ignoreRuleFor(policy, errors, bucket) === undefined ? bucket.count : 0,
  );
}

/** The events that are certainly in `range`. Only this count may fail a release. */
export const errorsInside = (policy: Policy, facts: Facts, range: Range): number =>
  total(policy, facts, (bucket) => liesIn(bucket, range));

/** When those events were stamped. */
export function occurrencesInside(
  policy: Policy,
  facts: Facts,
  range: Range,
): (Occurrence & { issue: string | null })[] {
  const { errors } = facts.tracker;
  return (errors?.buckets ?? [])
    .filter((bucket) => errors && liesIn(bucket, range) && ignoreRuleFor(policy, errors, bucket) === undefined)
    .map(({ from, until, count, issue }) => ({ from, until, bad: count, issue }));
}

/** The events that may be in `range`. Only this count may pass a release. */
export const errorsAround = (policy: Policy, facts: Facts, range: Range): number =>
  total(policy, facts, (bucket) => overlaps(bucket, range));

/** The events that arrived during the run, stamped before `time`. */
function arrivedLate(policy: Policy, facts: Facts, time: number): number {
  const atFirst = total(policy, facts, (bucket) => overlaps(bucket, before(time)), true);
  return Math.max(0, errorsInside(policy, facts, before(time)) - atFirst);
}

export interface WindowErrors {
  /** The events that count, by the age of their issue. */
  byAge: Record<Issue['age'], number>;
  /** Events that arrived during the run, stamped before the window: the app's clock is slow. */
  backdated: number;
  /** All of the above. */
  total: number;
  issues: (Issue & { count: number })[];
  /** Events that do not count, by the rule that ignores them. */
  ignored: Map<string, number>;
}

const AGES = ['new', 'regressed', 'unknown', 'known'] as const;

/** With `start`, only the events from that time on. */
export function errorsInWindow(policy: Policy, facts: Facts, start?: number): WindowErrors {
  const { errors } = facts.tracker;
  const windowFrom = eventsFrom(windowStartOf(policy, facts));
  const from = eventsFrom(start ?? windowFrom);
  const ignored = new Map([...policy.errors.ignoreIssues, ...policy.errors.ignoreQueries].map((rule) => [rule, 0]));
  const byIssue = new Map<string | null, number>();
  for (const bucket of errors?.buckets.filter((one) => liesIn(one, since(from))) ?? []) {
    const rule = errors && ignoreRuleFor(policy, errors, bucket);
    if (rule) addTo(ignored, rule, bucket.count);
    else addTo(byIssue, bucket.issue, bucket.count);
  }
  const byAge = { new: 0, regressed: 0, known: 0, unknown: 0 };
  const issues: WindowErrors['issues'] = [];
  for (const [id, count] of byIssue) {
    const issue = errors?.issues.get(id ?? '');
    byAge[issue?.age ?? 'unknown'] += count;
    if (issue) issues.push({ ...issue, count });
  }
  issues.sort((a, b) => AGES.indexOf(a.age) - AGES.indexOf(b.age) || b.count - a.count);
  // One that is stamped shortly before the run may simply have been on its way, from an earlier attempt.
  const lagMs = start === undefined ? 0 : policy.tracker.settleMs;
  const backdated = arrivedLate(policy, facts, Math.min(windowFrom, eventsFrom(policy.startedAt - lagMs)));
  return { byAge, backdated, total: sumOf(byIssue.values(), (count) => count) + backdated, issues, ignored };
}

export const ignoredErrors = ({ ignored }: WindowErrors): number => sumOf(ignored.values(), (count) => count);
