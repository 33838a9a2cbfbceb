// Keeps requests by process and by when they were served. served.ts says which of them are this release's.
import { addTo, getOrCreate } from '../numbers.js';
import type { Observation, Observed, Row } from '../observations.js';
import { isIgnored } from '../paths.js';
import type { Policy } from '../policy.js';
import { namesRelease } from '../releases.js';
import type { Served } from './served.js';
import type { Facts } from './state.js';

const MOST_REMEMBERED = 20;

export interface Entry extends Omit<Row, 'release'> {
  /** It carries this release's label. */
  labelled: boolean;
}

export type Tally = Map<string, Entry>;

/** `backlog` was served at an unknown time, `past` in the window before the run, `early` before `live`, `late` after it. */
export const STAGES = ['backlog', 'past', 'early', 'late'] as const;
export type Stage = (typeof STAGES)[number];

export interface ProcessFacts extends Record<Stage, Tally> {
  startedAt: number | null;
  firstSeenAt: number;
  lastSeenAt: number;
}

export interface RequestFacts {
  processes: Map<string, ProcessFacts>;
  /** The verifier's own requests. */
  own: Record<'early' | 'late', Tally>;
  /** Ignored paths that the source has been seen to count apart. */
  ignoredLabels: Set<string>;
  otherReleases: Map<string, number>;
  filtered: boolean;
  /** When the last request was served, and when the last 5xx was read. */
  lastAt: number;
  lastFailureAt: number;
  /** With sessions as the source: the best lower estimate of any read, and what was taken off it. */
  estimate: { requests: number; subtracted: number };
  /** served.ts keeps its result here until something that it depends on changes. */
  summary: Served | null;
}

export const noRequests = (): RequestFacts => ({
  processes: new Map(),
  own: { early: new Map(), late: new Map() },
  ignoredLabels: new Set(),
  otherReleases: new Map(),
  filtered: false,
  lastAt: 0,
  lastFailureAt: 0,
  estimate: { requests: 0, subtracted: 0 },
  summary: null,
});

export const isGood = (status: Row['status']): boolean => typeof status === 'number' && status >= 100 && status < 400;
export const isServerError = (status: Row['status']): boolean => typeof status === 'number' && status >= 500;

export function add(tally: Tally, entry: Entry): void {
  const key = `${entry.labelled} ${entry.status} ${entry.path}`;
  getOrCreate(tally, key, () => ({ ...entry, count: 0 })).count += entry.count;
}

const stageOf = (facts: Facts, from: number): 'early' | 'late' =>
  facts.live !== null && from >= facts.live ? 'late' : 'early';

export function absorbSent(facts: Facts, seen: Observation): void {
  for (const { path, status, count } of seen.sent ?? []) {
    // A request that got no answer in time may still have been served.
    add(facts.requests.own[stageOf(facts, seen.at)], { path, status: status || 200, count, labelled: false });
  }
}

export function absorbRequests(policy: Policy, facts: Facts, seen: Observed<'requests'>): void {
  const { requests } = facts;
  requests.filtered = seen.filtered;
  absorbBatches(policy, facts, seen);
}

export function absorbBatches(policy: Policy, facts: Facts, seen: Observed<'requests' | 'gap'>): void {
  const { requests } = facts;
  for (const { process: id, processStartedAt, from, to, rows } of seen.batches ?? []) {
    const server = getOrCreate(requests.processes, `${seen.source} ${id}`, () => ({
      startedAt: processStartedAt,
      firstSeenAt: from ?? to,
      lastSeenAt: to,
      backlog: new Map(),
      past: new Map(),
      early: new Map(),
      late: new Map(),
    }));
    server.lastSeenAt = Math.max(server.lastSeenAt, to);
    const tally = server[from === null ? 'backlog' : to < policy.startedAt ? 'past' : stageOf(facts, from)];
    for (const { path, status, release, count } of rows) {
      if (path !== null && isIgnored(policy, path)) {
        requests.ignoredLabels.add(path);
      } else if (release === undefined || namesRelease(policy.release, release)) {
        add(tally, { path, status, count, labelled: release !== undefined });
        requests.lastAt = Math.max(requests.lastAt, Math.min(to, seen.at));
        if (isServerError(status)) requests.lastFailureAt = seen.at;
      } else if (
        isGood(status) &&
        (requests.otherReleases.has(release) || requests.otherReleases.size < MOST_REMEMBERED)
      ) {
        addTo(requests.otherReleases, release, count);
      }
    }
  }
}

/** When `live` is withdrawn, what was served after it is no longer known to be this release's. */
export function forgetLive({ requests }: Facts): void {
  for (const { early, late } of [...requests.processes.values(), requests.own]) {
    for (const entry of late.values()) add(early, entry);
    late.clear();
  }
}
