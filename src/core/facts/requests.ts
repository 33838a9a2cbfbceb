// Keeps requests by source, process and time. served.ts says which of them are this release's.
import { joinDurations } from '../durations.js';
import { addTo, getOrCreate } from '../numbers.js';
import type { Observation, Observed, Row } from '../observations.js';
import { isIgnored } from '../paths.js';
import type { Policy, Role } from '../policy.js';
import { answersAs, namesRelease } from '../releases.js';
import { applies } from '../rules.js';
import type { Served } from './served.js';
import type { Facts } from './state.js';
import { marksOf, periodOf } from './window.js';

const MOST_OTHER_RELEASES = 20;
/** A container is seen a few polls after it was created, and only then becomes a mark. */
const SLICES_KEPT_APART = 3;

export interface Entry extends Omit<Row, 'release'> {
  /** It carries this release's label. */
  labelled: boolean;
}

export type Tally = Map<string, Entry>;

/** Requests that were served between two times. With a null `from`, since a time that is not known. */
export interface Slice {
  from: number | null;
  to: number;
  tally: Tally;
}

export interface ProcessFacts {
  source: string;
  startedAt: number | null;
  lastSeenAt: number;
  slices: Slice[];
}

export interface RequestFacts {
  processes: Map<string, ProcessFacts>;
  /** The verifier's own requests. */
  own: Slice[];
  /** The paths that probes and checks ask for. Unlike scrapes, those pass through the proxy. */
  probedPaths: Set<string>;
  /** Ignored paths that the source has been seen to count apart. */
  ignoredLabels: Set<string>;
  otherReleases: Map<string, number>;
  /** Whether any request has carried this release's label. */
  sawLabel: boolean;
  /** For each source, whether it left the verifier's requests and health checks out by itself. */
  filtered: Map<string, boolean>;
  /** When the last request was served, and when the last 5xx was read. */
  lastAt: number;
  lastFailureAt: number;
  /** With sessions as the source: the best lower estimate of any read, and what was taken off it. */
  estimate: { requests: number; subtracted: number };
  /** served.ts keeps its result here, with the times that it holds for, until more requests are read. */
  summary: { live: number | null; windowStart: number | undefined; served: Served } | null;
}

export const noRequests = (): RequestFacts => ({
  processes: new Map(),
  own: [],
  probedPaths: new Set(),
  ignoredLabels: new Set(),
  otherReleases: new Map(),
  sawLabel: false,
  filtered: new Map(),
  lastAt: 0,
  lastFailureAt: 0,
  estimate: { requests: 0, subtracted: 0 },
  summary: null,
});

type Result = Pick<Row, 'status' | 'failure'>;

export const isGood = ({ status, failure }: Result): boolean =>
  typeof status === 'number' && status >= 100 && status < 400 && failure === undefined;

/** A 5xx, or a failure under another status. */
export const isServerError = ({ status, failure }: Result): boolean =>
  typeof status === 'number' && (status >= 500 || failure !== undefined);

export const isClientError = ({ status, failure }: Result): boolean =>
  typeof status === 'number' && status >= 400 && status < 500 && failure === undefined;

export function add(tally: Tally, entry: Entry): void {
  const key = `${entry.labelled} ${entry.status} ${entry.failure} ${entry.path}`;
  const sum = getOrCreate(tally, key, () => ({ ...entry, count: 0 }));
  if (entry.durations && sum.count > 0) sum.durations = joinDurations([sum.durations ?? [], entry.durations]);
  sum.count += entry.count;
}

/** Adds a slice, and keeps the list short by joining an older one to another between the same marks. */
function addSlice(policy: Policy, facts: Facts, slices: Slice[], added: Slice): void {
  slices.push(added);
  const index = slices.length - 1 - SLICES_KEPT_APART;
  const older = slices[index];
  if (!older || index === 0) return;
  const marks = marksOf(policy, facts);
  const keyOf = ({ from, to }: Slice): string => `${from === null || periodOf(marks, from)} ${to < policy.startedAt}`;
  const twin = slices.find((one, place) => place < index && keyOf(one) === keyOf(older));
  if (!twin) return;
  twin.from = twin.from === null ? null : Math.min(twin.from, older.from ?? twin.from);
  twin.to = Math.max(twin.to, older.to);
  for (const entry of older.tally.values()) add(twin.tally, entry);
  slices.splice(index, 1);
}

export function absorbSent(policy: Policy, facts: Facts, { sent = [], at }: Observation, role: Role): void {
  if (role !== 'traffic') for (const { path } of sent) facts.requests.probedPaths.add(path);
  const tally: Tally = new Map();
  // A request that got no answer in time may still have been served.
  for (const { path, status, count } of sent) add(tally, { path, status: status || 200, count, labelled: false });
  if (tally.size > 0) addSlice(policy, facts, facts.requests.own, { from: at, to: at, tally });
}

function tallyOf(policy: Policy, requests: RequestFacts, rows: Row[]): Tally {
  const tally: Tally = new Map();
  const { otherReleases } = requests;
  const names = applies(policy, 'labelsMayNameBuild') ? answersAs : namesRelease;
  for (const { release, ...row } of rows) {
    const { path, count } = row;
    const isOurs = release === undefined || names(policy.release, release);
    requests.sawLabel ||= isOurs && release !== undefined;
    if (path !== null && isIgnored(policy, path)) requests.ignoredLabels.add(path);
    else if (isOurs) add(tally, { ...row, labelled: release !== undefined });
    else if (isGood(row) && (otherReleases.has(release) || otherReleases.size < MOST_OTHER_RELEASES))
      addTo(otherReleases, release, count);
  }
  return tally;
}

export function absorbBatches(policy: Policy, facts: Facts, seen: Observed<'requests' | 'gap'>): void {
  const { requests } = facts;
  const { source } = seen;
  if (seen.kind === 'requests') {
    // Rules 1 went by the source that was read last, so it goes to the end.
    requests.filtered.delete(source);
    requests.filtered.set(source, seen.filtered);
  }
  for (const { process: id, processStartedAt: startedAt, from, to, rows } of seen.batches ?? []) {
    const server = getOrCreate(requests.processes, `${source} ${id}`, () => ({
      source,
      startedAt,
      lastSeenAt: to,
      slices: [],
    }));
    server.lastSeenAt = Math.max(server.lastSeenAt, to);
    const tally = tallyOf(policy, requests, rows);
    if (tally.size === 0) continue;
    requests.lastAt = Math.max(requests.lastAt, Math.min(to, seen.at));
    if ([...tally.values()].some(isServerError)) requests.lastFailureAt = seen.at;
    addSlice(policy, facts, server.slices, { from, to, tally });
  }
}
