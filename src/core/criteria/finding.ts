import type { Criterion } from '../document.js';
import { isNotDeployed } from '../facts/deployment.js';
import type { Facts } from '../facts/state.js';
import type { Policy, SourceInfo } from '../policy.js';
import type { Reason } from '../reasons.js';

/** What a criterion is judged on. */
export interface Case {
  policy: Policy;
  facts: Facts;
  now: number;
  /** The timeout has come, so what is still wrong will stay wrong. An interrupted run never gets here. */
  timedOut: boolean;
}

/** Why a criterion falls short, and what to do about it. */
export interface Shortfall {
  status: 'fail' | 'unproven' | 'blocked';
  reason: Reason;
  summary: string;
  next: string;
  reproduce: string;
  question?: string;
  /** A few words for the progress line. */
  waiting?: string;
  /** No amount of waiting can turn this into a pass. */
  lasting?: boolean;
}

export type Finding = Criterion & Pick<Shortfall, 'question' | 'waiting' | 'lasting'>;

/** One part of a criterion. `summary` is what it says if nothing falls short. */
export interface Judged {
  shortfalls: (Shortfall | null | false)[];
  summary: string;
  evidence: Record<string, unknown>;
  notes: string[];
}

const ORDER = ['fail', 'blocked', 'unproven'];
const rank = ({ status, reason }: Shortfall): number => ORDER.indexOf(status) + (reason === 'not_finished' ? 0.5 : 0);

/** The criterion passes with `summary` unless there is a shortfall; of several, the gravest and then the first stands. */
export function conclude(
  id: string,
  shortfalls: (Shortfall | null | undefined | false)[],
  passed: { summary: string; evidence: Record<string, unknown>; notes?: string[] },
): Finding {
  const [worst] = shortfalls.filter((one) => !!one).sort((a, b) => rank(a) - rank(b));
  const { summary, evidence, notes = [] } = passed;
  return {
    id,
    status: 'pass',
    required: true,
    enforced: true,
    summary,
    ...worst,
    evidence,
    ...(notes.length > 0 && { notes }),
  };
}

/** A criterion that this service has nothing for. It is printed so, and changes no outcome. */
export const skipped = (id: string, summary: string, evidence: Record<string, unknown> = {}): Finding => ({
  ...{ id, status: 'skipped', required: false, enforced: true },
  ...{ summary, evidence },
});

/** The shortfall of a source whose newest read is a gap, or that has not answered at all. */
export function unread({ facts }: Case, source: SourceInfo): Shortfall | null {
  const last = facts.reads.get(source.id)?.last;
  if (last && last.kind !== 'gap') return null;
  const summary = `${source.name}: ${last?.detail ?? 'no answer yet'}`;
  return {
    status: last?.question ? 'blocked' : 'unproven',
    reason: last?.reason ?? 'unreachable',
    summary,
    next:
      last?.next ??
      'Make sure that it can be read from this machine, then run again. `prodproof doctor` tests each source.',
    reproduce: source.reproduce,
    question: last?.question,
    waiting: last ? summary : 'first reads',
  };
}

/** The run ended, or has yet to get, where this criterion could pass. */
export function notFinished({ policy, facts }: Case, summary: string, waiting?: string): Shortfall {
  const next = facts.interrupt
    ? `The run was stopped (${facts.interrupt.detail}). Run it again.`
    : 'Fix what else is missing first. If nothing is, run again with a longer --timeout.';
  return { status: 'unproven', reason: 'not_finished', summary, next, reproduce: policy.command, waiting };
}

/** After settling, probes and containers must be read once more. */
export function awaitsLastLook(trial: Case, source: SourceInfo): Shortfall | false {
  const { phase, reads } = trial.facts;
  const missing = phase.name === 'closing' && (reads.get(source.id)?.last.began ?? 0) < phase.since;
  return missing && notFinished(trial, `${source.name} was not read again after settling`, 'a last look');
}

/** What these sources have said about their reads. */
export const notesOf = ({ facts }: Case, sources: SourceInfo[]): string[] => [
  ...new Set(sources.flatMap(({ id }) => [...(facts.reads.get(id)?.notes ?? [])])),
];

/** Whether the timeout has come, and this source has been read since the verifier last stood still. */
export const isStillSoAtTimeout = ({ facts, timedOut }: Case, { id }: SourceInfo): boolean =>
  timedOut && (facts.reads.get(id)?.last.began ?? 0) >= (facts.pauses.at(-1)?.until ?? 0);

/** In place of a failure, where the release that is being waited for seems never to have been deployed. */
export const unlessNotDeployed = ({ policy, facts }: Case, shortfall: Shortfall): Shortfall =>
  shortfall.status === 'fail' && isNotDeployed(policy, facts)
    ? {
        ...shortfall,
        status: 'unproven',
        reason: 'not_deployed',
        summary: `no source shows any sign of ${policy.release}: ${shortfall.summary}`,
        next: 'Check the spelling of --release, and that the deploy ran. The release that is running is healthy, so there is nothing to roll back.',
      }
    : shortfall;
