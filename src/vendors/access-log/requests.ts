// Adds the real requests of a log up into batches.
import { isServerError } from '../../core/facts/requests.js';
import { periodOf } from '../../core/facts/window.js';
import { getOrCreate, SECOND_MS } from '../../core/numbers.js';
import type { Batch } from '../../core/observations.js';
import { isIgnored } from '../../core/paths.js';
import type { Policy } from '../../core/policy.js';
import { answersAs } from '../../core/releases.js';
import { type PathNames, Rows } from '../../kit/traffic/rows.js';
import { monitorTest } from './agents.js';
import type { Line } from './line.js';
import { isProbe, isTimed, type Outcome, outcomeOf } from './outcome.js';
import { type Choice, Services, UNNAMED } from './services.js';

export interface Moment {
  windowStart: number;
  marks: number[];
  /** Every line that is read now was written after this time. */
  writtenAfter: number;
  /** And, give or take a moment, before this one. */
  readAt: number;
}

type Periods = Map<number, { from: number; to: number; rows: Rows }>;

export class LoggedRequests {
  /** Whether the log has shown a user agent, by which monitors are told apart. */
  hasAgents = false;
  /** The services whose lines have been counted. */
  readonly counted = new Set<string>();
  #policy: Policy;
  #names: PathNames;
  #isMonitor: (agent: string) => boolean;
  #underMs: number | undefined;
  /** Undefined if `match` has picked the lines. */
  #services: Services | undefined;
  /** The requests of each service wait here until it is known to be the one to verify. */
  #pending = new Map<string, Periods>();

  constructor(policy: Policy, names: PathNames, moreAgents: string[], isMatched: boolean) {
    this.#policy = policy;
    this.#names = names;
    this.#isMonitor = monitorTest(moreAgents);
    this.#underMs = policy.latency?.underMs;
    this.#services = isMatched ? undefined : new Services();
  }

  #serviceOf(line: Line, at: number, outcome: Outcome | undefined): string {
    if (!this.#services) return UNNAMED;
    const isNamed = line.backend !== undefined || line.host !== undefined;
    const failed = outcome && isServerError(outcome) && !isIgnored(this.#policy, outcome.path);
    const probe = isNamed && !line.byProxy && isProbe(line);
    if (!probe && !failed && !(outcome && isNamed)) return UNNAMED;
    const hasRelease = line.release !== undefined && answersAs(this.#policy.release, line.release);
    // A stamp in whole seconds can be up to a second early.
    return this.#services.see(line, at + SECOND_MS, { probe, failed, hasRelease });
  }

  /** Returns whether the line is a real request inside the window. */
  add(line: Line, { windowStart, marks, writtenAfter, readAt }: Moment): boolean {
    // A stamp in the future comes from a wrong clock or zone. All that is known then is when the line appeared.
    const at = line.at > readAt + SECOND_MS ? writtenAfter : line.at;
    this.hasAgents ||= line.agent !== undefined;
    if (at < windowStart) return false;
    const isOwn = line.agent === undefined && this.hasAgents && isProbe(line);
    const outcome = isOwn ? undefined : outcomeOf(line, this.#isMonitor);
    const service = this.#serviceOf(line, at, outcome);
    if (!outcome) return false;

    // A stamp in whole seconds can be up to a second early, which the time of the last read narrows down.
    const from = at + SECOND_MS > writtenAfter ? Math.max(at, writtenAfter) : at;
    const periods = getOrCreate(this.#pending, service, (): Periods => new Map());
    const batch = getOrCreate(periods, periodOf(marks, from), () => ({
      from,
      to: from,
      rows: new Rows(this.#names, this.#policy),
    }));
    batch.from = Math.min(batch.from, from);
    batch.to = Math.max(batch.to, from < this.#policy.startedAt ? from : at + SECOND_MS);
    batch.rows.add(outcome, 1);
    if (isTimed(line, outcome)) batch.rows.timingsOf(outcome).add(line.durationMs);
    const speed = this.#speedOf(line, outcome);
    if (speed) batch.rows.add({ path: outcome.path, status: speed, release: outcome.release }, 1);
    return true;
  }

  #speedOf({ durationMs, status }: Line, outcome: Outcome): 'fast' | 'slow' | undefined {
    // A websocket lasts as long as its user stays.
    if (this.#underMs === undefined || durationMs === undefined || status === 101) return undefined;
    const speed = durationMs > this.#underMs ? 'slow' : 'fast';
    if (outcome.status !== 0) return speed;
    // A user who gave up before any answer had a slow one, if the wait was long enough.
    return speed === 'slow' && (status < 100 || status >= 400) ? speed : undefined;
  }

  /** The service's requests since the last call. A log does not say which process served a request. */
  take(since: number): Omit<Choice, 'counts'> & { batches: Batch[] } {
    const { counts, ...rest }: Choice = this.#services?.choose(since) ?? { counts: () => true };
    const batches: Batch[] = [];
    for (const [service, periods] of this.#pending) {
      if (!counts(service)) continue;
      for (const { from, to, rows } of periods.values())
        batches.push({ process: 'log', processStartedAt: null, from, to, rows: rows.list() });
      this.#pending.delete(service);
      this.counted.add(service);
    }
    return { batches, ...rest };
  }
}
