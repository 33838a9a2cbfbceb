// Judges a stored run again, offline.
import { decide, type Verdict } from '../core/decide.js';
import { RULES } from '../core/rules.js';
import type { StoredObservations } from './observation-log.js';

export interface Rejudged {
  /** Under the rules that the run was made with. */
  verdict: Verdict;
  /** What today's rules make of it, if their outcome is another. */
  newerRules?: string;
}

export function rejudge({ policy, observations, endedAt }: StoredObservations): Rejudged {
  const verdict = decide(policy, observations, endedAt);
  const today = policy.rules < RULES ? decide({ ...policy, rules: RULES }, observations, endedAt) : verdict;
  if (today.outcome === verdict.outcome) return { verdict };
  const changed = today.findings.filter(({ status }, index) => status !== verdict.findings[index]?.status);
  const cause = changed.find(({ reason }) => reason !== 'not_finished') ?? changed[0];
  return {
    verdict,
    newerRules: `it was ${verdict.outcome} under rules ${policy.rules} (prodproof ${policy.version}), and would be ${today.outcome} under today's rules ${RULES} (${cause?.id}: ${cause?.summary})`,
  };
}
