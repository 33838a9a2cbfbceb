// The baseline from the ledger: the last verified run of another release, and the earlier runs of this one.
import { join } from 'node:path';
import { HOUR_MS } from '../core/numbers.js';
import type { Policy } from '../core/policy.js';
import { addRange, type Range } from '../core/ranges.js';
import { namesRelease } from '../core/releases.js';
import { quote } from '../core/words.js';
import { baselineSource, type PastReport } from '../kit/baseline.js';
import { Gap, type Source } from '../kit/source.js';
import { UsageError } from '../kit/usage-error.js';
import { LEDGER } from '../store/layout.js';
import { entriesNewestFirst, hintOf, type LedgerEntry } from '../store/ledger.js';
import { readObservations, type StoredObservations } from '../store/observation-log.js';
import { observationsBeside } from '../store/stored-run.js';
import { measureRun, type RunMeasure, servingTimeOf } from './stored-traffic.js';

const DAY_MS = 24 * HOUR_MS;
const OLDEST_RUN_MS = 30 * DAY_MS;
const MOST_TRIES = 3;
const MOST_ATTEMPTS = 20;

interface Lookup {
  hint: string;
  notBefore: number;
  most: number;
  keep(entry: LedgerEntry): boolean;
}

/** The newest entries of this service and environment. */
async function entriesOf(out: string, policy: Policy, { hint, notBefore, most, keep }: Lookup): Promise<LedgerEntry[]> {
  const found: LedgerEntry[] = [];
  for await (const entry of entriesNewestFirst(out, { hint })) {
    if (entry.service !== policy.service || entry.env !== policy.env) continue;
    if (Date.parse(entry.ran_at) < notBefore) break;
    if (keep(entry)) found.push(entry);
    if (found.length === most) break;
  }
  return found;
}

/** The run's observations, or a note on why they cannot be used. */
async function open(out: string, entry: LedgerEntry): Promise<StoredObservations | string> {
  const leftOut = (why: string): string => `The run ${entry.run} of ${entry.release} was left out: ${why}`;
  try {
    const stored = await readObservations(observationsBeside(join(out, entry.document)));
    const isSame = (['service', 'env', 'release'] as const).every((key) => stored.policy[key] === entry[key]);
    return isSame ? stored : leftOut('its observations are those of another run');
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return leftOut('its observations are missing or cannot be read');
  }
}

async function lastVerified(out: string, policy: Policy): Promise<RunMeasure> {
  const entries = await entriesOf(out, policy, {
    hint: hintOf('service', policy.service),
    notBefore: policy.startedAt - OLDEST_RUN_MS,
    most: MOST_TRIES,
    keep: ({ outcome, release }) => outcome === 'verified' && !namesRelease(policy.release, release),
  });
  const notes: string[] = [];
  for (const entry of entries) {
    const stored = await open(out, entry);
    if (typeof stored === 'string') {
      notes.push(stored);
      continue;
    }
    const measure = measureRun(stored, policy);
    return { ...measure, notes: [...notes, ...measure.notes] };
  }
  return { series: [], releases: [], notes };
}

async function earlierRuns(out: string, policy: Policy, from: number): Promise<{ attempts: Range[]; notes: string[] }> {
  const entries = await entriesOf(out, policy, {
    hint: hintOf('release', policy.release),
    // A run that began before the range can reach into it.
    notBefore: from - DAY_MS,
    most: MOST_ATTEMPTS,
    keep: () => true,
  });
  let attempts: Range[] = [];
  const notes: string[] = [];
  for (const entry of entries) {
    const stored = await open(out, entry);
    if (typeof stored === 'string') {
      notes.push(stored);
      continue;
    }
    const served = servingTimeOf(stored, entry.outcome === 'failed');
    if (served) attempts = addRange(attempts, served);
  }
  return { attempts, notes };
}

async function readLedger(out: string, policy: Policy, range: Range): Promise<PastReport> {
  try {
    const [last, own] = [await lastVerified(out, policy), await earlierRuns(out, policy, range.from)];
    const notes = [...last.notes, ...own.notes];
    return { kind: 'baseline', origin: 'run', ...last, ...own, notes: notes.length > 0 ? notes : undefined };
  } catch (error) {
    throw error instanceof UsageError ? new Gap('unreadable', error.message) : error;
  }
}

export const lastRunSource = (out: string, service: string): Source =>
  baselineSource({
    id: 'ledger:baseline',
    name: 'the last verified run',
    reproduce: `grep -F ${quote(hintOf('service', service))} ${quote(join(out, LEDGER))}`,
    onDemand: true,
    read: (range, { policy }) => readLedger(out, policy, range),
  });
