// The first line of every report: what happened, and what to do.
import { type Criterion, type ProofDocument, syntheticIn } from '../core/document.js';
import { list } from '../core/words.js';
import { causesOf, waitersOf } from './verdict.js';

/** Gaps that are only a lack of evidence. Any other is something that a person should look at. */
const ONLY_LACKING = ['too_little_traffic', 'path_not_reached', 'not_finished', 'canary_missing', 'ingestion_lag'];

/** For example "VERIFIED", or "VERIFIED (no tracker)". */
export function outcomeLabel({ outcome, criteria }: ProofDocument): string {
  const isUntracked = criteria.some(({ id, status }) => id === 'tracker' && status === 'skipped');
  const caveats = [...(isUntracked ? ['no tracker'] : []), ...(syntheticIn(criteria) > 0 ? ['synthetic traffic'] : [])];
  return `${outcome.toUpperCase()}${caveats.length > 0 ? ` (${caveats.join(', ')})` : ''}`;
}

function failure({ release, env, window }: ProofDocument, cause: Criterion | undefined): string {
  if (cause?.reason === 'rolled_back') return `${release} was replaced in ${env} during the run. Find out by what.`;
  if (cause?.reason === 'wrong_release' || cause?.reason === 'paused')
    return `${release} did not take over in ${env}. Finish the deploy, or roll back.`;
  const neverLive = window.live === null && ['url', 'containers'].includes(cause?.id ?? '');
  return `${release} ${neverLive ? 'did not come up' : 'is bad'} in ${env}. Roll back.`;
}

function lackOfProof({ release, env, interrupted, criteria }: ProofDocument, causes: Criterion[]): string {
  if (interrupted) return `the run was interrupted (${interrupted}) before it could judge ${release}. Run it again.`;
  if (causes[0]?.reason === 'not_deployed')
    return `${release} does not seem to be deployed in ${env}. There is nothing to roll back.`;
  const hasErrors = criteria.some(
    ({ id, evidence }) => id === 'errors' && Boolean(evidence.events || evidence.server_errors),
  );
  const looksFine = !hasErrors && causes.every(({ reason = '' }) => ONLY_LACKING.includes(reason));
  return looksFine
    ? `not enough evidence yet for ${release} in ${env}. Nothing looks wrong, so do not roll back.`
    : `${release} in ${env} is not shown to be good or bad. Look at this before you roll back.`;
}

/** What follows the outcome in the first line. */
export function adviceOf(document: ProofDocument): string {
  const { outcome, release, env } = document;
  const causes = causesOf(document);
  if (outcome === 'verified') return `${release} works in ${env}.`;
  if (outcome === 'blocked') return `${release} cannot be judged until someone answers a question. Do not roll back.`;
  return outcome === 'failed' ? failure(document, causes[0]) : lackOfProof(document, causes);
}

export const headline = (document: ProofDocument): string => `${outcomeLabel(document)}: ${adviceOf(document)}`;

/** The criteria that a reader needs besides the causes, and one line for those that only waited. */
export function restOf(document: ProofDocument): { shown: Criterion[]; folded?: string } {
  const waiters = waitersOf(document);
  const names = list(
    waiters.map(({ id }) => id),
    10,
  );
  return {
    shown: document.criteria.filter((one) => !waiters.includes(one)),
    folded: waiters.length > 0 ? `Not judged, because of the above: ${names}` : undefined,
  };
}
