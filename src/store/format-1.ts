// Upgrades the lines of an observations.jsonl that prodproof 0.1.0 wrote.
import { z } from 'zod';
import { adviceOf, DEFAULT_TRACKER } from '../config/vendors.js';
import { SECOND_MS } from '../core/numbers.js';
import type { ErrorBucket, Issue } from '../core/observations.js';
import { isTree, type Tree } from '../kit/json.js';

export const FORMAT_1 = 'prodproof/1';

const count = z.number().min(0);
const counted = z.object({ from: z.number(), until: z.number().nullable(), count }).optional();
const age = z.enum(['new', 'regressed', 'known', 'unknown']);

/** Its sources made the sums: by age, by issue, and over three ranges of time that a budget needed. */
const errorsShape = z.looseObject({
  at: z.number(),
  from: z.number(),
  counts: z.record(age, count),
  backdated: count,
  issues: z.array(z.object({ id: z.string(), title: z.string(), link: z.string().optional(), count, age })),
  ignored: z.array(z.object({ rule: z.string(), count })),
  ignoredEvents: count,
  spans: z.object({ counted, matched: counted, settled: counted }).optional(),
});

type OldErrors = z.output<typeof errorsShape>;

/** Times, each with the number of events before it, that give the stored sum for each range. */
function runningTotals({ from, at, spans }: OldErrors, total: number): [time: number, events: number][] {
  const { counted: all, matched, settled } = spans ?? {};
  const points: [number, number][] = [[from, 0]];
  const earlier = total - (all?.count ?? total);
  if (all) points.push([all.from, earlier]);
  if (settled?.until) points.push([settled.until, earlier + settled.count]);
  if (matched?.until) {
    const endsFirst = settled?.until && settled.until < matched.until;
    const beforeIt = earlier + (endsFirst ? Math.max(0, settled.count - matched.count) : 0);
    points.push([matched.from, beforeIt], [matched.until, beforeIt + matched.count]);
  }
  points.sort(([a], [b]) => a - b);
  return [...points, [Math.max(at, points.at(-1)?.[0] ?? at) + SECOND_MS, total]];
}

function upgradeErrors(old: OldErrors): Tree {
  const { counts, backdated, ignored, ignoredEvents, spans, ...kept } = old;
  // Only ten issues were stored. The events of the others go under one made-up issue for each age.
  const issues: (Issue & { count: number })[] = [...old.issues];
  for (const name of age.options) {
    const rest = issues.reduce((left, one) => left - (one.age === name ? one.count : 0), counts[name]);
    if (rest > 0) issues.push({ id: `other ${name} issues`, title: '', age: name, count: rest });
  }
  const left = issues.map(({ id, count }) => ({ id, count }));
  const buckets: ErrorBucket[] = [];
  let [start, placed] = [old.from, 0];
  for (const [time, events] of runningTotals(
    old,
    left.reduce((sum, one) => sum + one.count, 0),
  )) {
    for (const issue of time > start ? left : []) {
      const taken = Math.min(issue.count, events - placed);
      if (taken <= 0) continue;
      buckets.push({ issue: issue.id, from: start, until: time, count: taken });
      issue.count -= taken;
      placed += taken;
    }
    start = Math.max(start, time);
  }
  for (const { rule, count } of ignored)
    buckets.push({ issue: null, from: old.from, until: start, count, ignoredBy: rule });
  if (backdated > 0) buckets.push({ issue: null, from: 0, until: SECOND_MS, count: backdated });
  return { ...kept, issues, recount: { from: 0, buckets } };
}

const REPEATS = { old: 'deliberate/client_discard/event_processor', new: 'repeated/client_discard/event_processor' };

function upgradeDrops(line: Tree): Tree {
  const buckets = z.array(z.looseObject({ key: z.string() })).parse(line.buckets);
  return {
    ...line,
    // It was not recorded, and is taken as given so that today's rules do not refuse every old run for it.
    anyEvent: true,
    buckets: buckets.map((one) => (one.key === REPEATS.old ? { ...one, key: REPEATS.new } : one)),
  };
}

function upgradePolicy(policy: Tree): Tree {
  const errors = { ...(isTree(policy.errors) && policy.errors), ignoreIssues: [], ignoreQueries: [] };
  return { ...policy, version: '0.1.0', rules: 1, errors, advice: adviceOf(DEFAULT_TRACKER) };
}

export function upgradeFormat1(schema: string): (line: Tree) => unknown {
  return (line) => {
    if (line.kind === 'run' && isTree(line.policy)) return { ...line, schema, policy: upgradePolicy(line.policy) };
    if (line.kind === 'errors') return upgradeErrors(errorsShape.parse(line));
    return line.kind === 'drops' ? upgradeDrops(line) : line;
  };
}
