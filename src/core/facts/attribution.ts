// Which requests are this release's. It is worked out afresh whenever `live` or the window has moved.
import { SECOND_MS } from '../numbers.js';
import { isWorker, type Policy } from '../policy.js';
import { applies } from '../rules.js';
import { holderOfOwn } from './own-requests.js';
import { add, type Entry, isGood, isServerError, type ProcessFacts, type Slice, type Tally } from './requests.js';
import { type Facts, liveOf } from './state.js';

/** Start times are often rounded to a second, and so are the stamps of a log. */
const SLACK_MS = 1.5 * SECOND_MS;

export type Rule = 'label' | 'process' | 'live';

/** When requests were served: at a time that is not known, before the run, during start-up, or after `live`. */
type Period = 'unknown' | 'beforeRun' | 'startUp' | 'live';

/** This release's requests, by whether they were served after `live`. */
export type Tallies = Record<'beforeLive' | 'afterLive', Tally>;

export interface Attributed {
  /** From the sources that leave the verifier's requests and health checks out, and from those that cannot. */
  clean: Tallies;
  mixed: Tallies;
  /** Good requests and 5xx answers, by the rule that makes them this release's. */
  rules: Record<Rule, number>;
  /** Those that cannot be shown to be this release's, or to be real. */
  uncounted: number;
  /** Under `alongside`, 5xx answers after `live` that name no release and no process. They may be either's. */
  unownedServerErrors: number;
  /** This release's 5xx answers that may be from before the run. */
  earlyServerErrors: number;
  pathsSeen: boolean;
  /** When the first of them may have been served. */
  from: number;
}

function periodOf(policy: Policy, facts: Facts, { from, to }: Slice): Period {
  if (from === null) return 'unknown';
  return to < policy.startedAt ? 'beforeRun' : from >= (liveOf(facts) ?? Infinity) ? 'live' : 'startUp';
}

function ruleFor(policy: Policy, facts: Facts, server: ProcessFacts, slice: Slice, labelled: boolean): Rule | null {
  const [live, { window }] = [liveOf(facts), facts];
  if (periodOf(policy, facts, slice) === 'live' && (labelled || !policy.alongside)) return labelled ? 'label' : 'live';
  if (!window) return null;
  const young = server.startedAt !== null && server.startedAt >= window.start - SECOND_MS;
  if (labelled) {
    // A label does not say when: a counter or a log may hold requests of an earlier deploy of this release.
    const inWindow =
      slice.from === null
        ? server.startedAt === null && window.basis === 'containers'
        : slice.from >= window.start - SLACK_MS || !applies(policy, 'factsKeepTheirTime');
    return young || inWindow ? 'label' : null;
  }
  // A process that was gone by `live` was the release before, however young.
  const stayed = live !== null && (server.lastSeenAt >= live || (server.startedAt ?? 0) >= policy.startedAt);
  // A window that only looks back may hold the start of the release alongside too.
  const isOnlyOurs = !policy.alongside || window.basis !== 'lookback' || (server.startedAt ?? 0) >= policy.startedAt;
  return young && stayed && isOnlyOurs ? 'process' : null;
}

/** Rows that may hold probes and health checks which this run did not see, and so cannot subtract. */
function mayHoldUnseenProbes(holdsOwn: (label: string | null) => boolean, period: Period, entry: Entry): boolean {
  const { path, status } = entry;
  if (period === 'live' || !holdsOwn(path)) return false;
  return status === 503 || (period !== 'startUp' && (isGood(entry) || status === 'fast' || status === 'timed'));
}

function isFiltered(policy: Policy, { requests: { filtered } }: Facts, source: string): boolean {
  // No probe or health check is a job.
  if (isWorker(policy)) return true;
  return (applies(policy, 'factsKeepTheirTime') ? filtered.get(source) : [...filtered.values()].at(-1)) ?? false;
}

const noTallies = (): Tallies => ({ beforeLive: new Map(), afterLive: new Map() });

export function attribute(policy: Policy, facts: Facts): Attributed {
  const found: Attributed = {
    clean: noTallies(),
    mixed: noTallies(),
    rules: { label: 0, process: 0, live: 0 },
    uncounted: 0,
    unownedServerErrors: 0,
    earlyServerErrors: 0,
    pathsSeen: false,
    from: liveOf(facts) ?? policy.startedAt,
  };
  const holdsOwn = holderOfOwn(policy, facts);
  for (const server of facts.requests.processes.values()) {
    const filtered = isFiltered(policy, facts, server.source);
    for (const slice of server.slices) {
      const period = periodOf(policy, facts, slice);
      const [ifLabelled, ifNot] = [true, false].map((labelled) => ruleFor(policy, facts, server, slice, labelled));
      const into = (filtered ? found.clean : found.mixed)[period === 'live' ? 'afterLive' : 'beforeLive'];
      for (const entry of slice.tally.values()) {
        const counts = isGood(entry) || isServerError(entry) ? entry.count : 0;
        const rule =
          !filtered && mayHoldUnseenProbes(holdsOwn, period, entry) ? null : entry.labelled ? ifLabelled : ifNot;
        found.pathsSeen ||= entry.path !== null;
        if (!rule) {
          found.uncounted += counts;
          if (period === 'live' && server.startedAt === null && isServerError(entry))
            found.unownedServerErrors += counts;
          continue;
        }
        found.rules[rule] += counts;
        add(into, { ...entry, labelled: false });
        if (isServerError(entry) && (period === 'unknown' || period === 'beforeRun'))
          found.earlyServerErrors += entry.count;
        found.from = Math.min(found.from, slice.from ?? server.startedAt ?? facts.window?.start ?? Infinity);
      }
    }
  }
  return found;
}
