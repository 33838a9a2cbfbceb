// Which lines of a log are real requests to the release, and what became of them.
import { periodOf } from '../../core/facts/window.js';
import { getOrCreate, SECOND_MS } from '../../core/numbers.js';
import type { Batch } from '../../core/observations.js';
import { normalPath } from '../../core/paths.js';
import type { Policy } from '../../core/policy.js';
import { CACHE_BUSTER } from '../../kit/own-requests.js';
import { PathNames, Rows } from '../../kit/traffic/rows.js';
import type { Line } from './line.js';

const MONITORS =
  /prodproof\/|kube-probe|health-?check|GoogleHC|GoogleStackdriverMonitoring|Prometheus|vm_?promscrape|vmagent|Blackbox|Envoy\/HC|uptime|Pingdom|StatusCake|Site24x7|Datadog|NewRelicPinger|Checkly|Zabbix|check_http|nagios|Load Balancer Agent|Edge Health Probe|AlwaysOn|Gatus/i;
const FROM_CACHE = /^(hit|stale|updating)/i;
const MOST_CACHED_AGENTS = 2000;

export interface Moment {
  windowStart: number;
  marks: number[];
  /** Every line that is read now was written after this time. */
  writtenAfter: number;
  /** And, give or take a moment, before this one. */
  readAt: number;
}

export class LoggedRequests {
  /** Whether the log has shown a user agent, by which monitors are told apart. */
  hasAgents = false;
  #policy: Policy;
  #names: PathNames;
  #moreAgents: string[];
  #underMs: number | undefined;
  #monitors = new Map<string, boolean>();
  #pending = new Map<number, { from: number; to: number; rows: Rows }>();

  constructor(policy: Policy, moreAgents: string[]) {
    this.#policy = policy;
    this.#names = new PathNames(policy);
    this.#moreAgents = moreAgents.map((part) => part.toLowerCase());
    this.#underMs = policy.latency?.underMs;
  }

  #isMonitor(agent: string): boolean {
    if (this.#monitors.size >= MOST_CACHED_AGENTS) this.#monitors.clear();
    return getOrCreate(
      this.#monitors,
      agent,
      () => MONITORS.test(agent) || this.#moreAgents.some((part) => agent.toLowerCase().includes(part)),
    );
  }

  add(line: Line, { windowStart, marks, writtenAfter, readAt }: Moment): void {
    const { agent, upstream, target } = line;
    // A stamp in the future comes from a wrong clock or zone. All that is known then is when the line appeared.
    const at = line.at > readAt + SECOND_MS ? writtenAfter : line.at;
    this.hasAgents ||= agent !== undefined;
    if (at < windowStart || (agent !== undefined && (this.#isMonitor(agent) || target.includes(CACHE_BUSTER)))) return;
    // The proxy may have hidden a 5xx behind a retry or a stale copy. The release on that line is not the one that failed.
    const hidden = line.status < 500 && upstream?.includes('5') ? /\b5\d\d\b/.exec(upstream)?.[0] : undefined;
    const reachedApp = upstream !== '' && upstream !== '-' && !(line.cache && FROM_CACHE.test(line.cache));
    // 499 is a user who gave up waiting for the app, which counts as a slow answer if it took long enough.
    if (!hidden && !reachedApp && line.status < 499) return;

    // A stamp in whole seconds can be up to a second early, which the time of the last read narrows down.
    const from = at + SECOND_MS > writtenAfter ? Math.max(at, writtenAfter) : at;
    const batch = getOrCreate(this.#pending, periodOf(marks, from), () => ({
      from,
      to: from,
      rows: new Rows(this.#names, this.#policy),
    }));
    batch.from = Math.min(batch.from, from);
    batch.to = Math.max(batch.to, from < this.#policy.startedAt ? from : at + SECOND_MS);
    const path = normalPath(target.startsWith('/') ? target : target.replace(/^https?:\/\/[^/]*/, '') || '/');
    const release = hidden ? undefined : line.release;
    batch.rows.add({ path, status: hidden ? Number(hidden) : line.status, release }, 1);
    // A websocket lasts as long as its user stays.
    if (this.#underMs === undefined || !Number.isFinite(line.durationMs) || line.status === 101) return;
    batch.rows.add({ path, status: (line.durationMs ?? 0) > this.#underMs ? 'slow' : 'fast', release }, 1);
  }

  /** What has been added since the last call. A log does not say which process served a request. */
  take(): Batch[] {
    const batches = [...this.#pending.values()].map(({ from, to, rows }) => ({
      process: 'log',
      processStartedAt: null,
      from,
      to,
      rows: rows.list(),
    }));
    this.#pending.clear();
    return batches;
  }
}
