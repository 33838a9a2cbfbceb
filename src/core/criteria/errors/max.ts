// Errors against `errors.max`. By default that is zero, but those that the release before also had fail nothing.
import { isMoreFrequent } from '../../comparison/tests.js';
import { baselineOf, needsBaseline, unheardBaselines } from '../../facts/baseline.js';
import { comparisonOf } from '../../facts/comparison.js';
import { type WindowErrors, windowStartOf } from '../../facts/errors.js';
import { WORST_NORMAL } from '../../facts/limits.js';
import { badSessions, droppedEvents, isAccepted } from '../../facts/losses.js';
import { bestCaseSamples, currentSamples } from '../../facts/rates.js';
import type { Served } from '../../facts/served.js';
import { sourcesOf, unitOf } from '../../policy.js';
import { since } from '../../ranges.js';
import { shownOver } from '../../statistics.js';
import { list, percent, plural } from '../../words.js';
import { describeSample } from '../budget.js';
import type { Case, Shortfall } from '../finding.js';
import {
  awaitsBaseline,
  earlierErrors,
  errorsOfAttempt,
  failedAnswers,
  ROLL_BACK,
  reproduceOf,
  routeFailing,
  titles,
} from './words.js';

const TRY_COMPARE = 'Set `compare: true`, or pass --compare, to hold the release to the usual rate.';

const notKnown = ({ total, byAge }: WindowErrors): number => total - byAge.known - byAge.regressed;

/** The SDK reports a dropped repeat and an ignored error alike, so these neither pass nor fail the release. */
function repeats(trial: Case, events: number): Shortfall | false {
  const { policy, facts } = trial;
  const { repeated } = badSessions(policy, facts, since(windowStartOf(policy, facts)));
  const open = droppedEvents(policy, facts, 'repeated').find(({ why }) => !isAccepted(policy, why));
  if (!open || repeated === 0 || events + repeated <= policy.errors.max || !applies(policy, 'hiddenErrorsCount'))
    return false;
  return {
    status: 'unproven',
    reason: 'repeated_errors',
    summary: `${plural(repeated, 'request')} failed with no event: the app's SDK dropped their errors as duplicates or by its ignore list`,
    next: `Read the app's logs. If the app ignores these errors on purpose, add ${open.why.split('/').at(-1)} to tracker.acceptLoss. If they are the usual noise, set compare.`,
    reproduce: sourcesOf(policy, 'sessions')[0]?.reproduce ?? policy.command,
    waiting: 'failed requests with no event',
    lasting: true,
  };
}

/** Whether the release before may have had as many 5xx answers as this one. */
function mayBeUsual({ policy, facts }: Case, served: Served): boolean {
  if (!policy.errors.byDefault) return false;
  const { failed, hadErrors } = baselineOf(policy, facts);
  if (failed) return failed.bad > 0;
  // With no rate to go by, they are the usual ones only if the tracker has a known error for each, once it has settled.
  const { failed: answers, errors } = currentSamples(policy, facts);
  const isSettled = facts.phase.name === 'closing';
  const isOutage = shownOver(answers, { budget: WORST_NORMAL, confidence: policy.errors.confidence });
  return hadErrors && !isOutage && (!isSettled || errors.bad >= served.serverErrors);
}

function serverErrors(trial: Case, served: Served, allowed: string): Shortfall | false {
  const { policy, facts } = trial;
  const routes = failedAnswers(served);
  const count = served.failing.some(({ failure }) => failure)
    ? plural(served.serverErrors, `failed ${unitOf(policy)}`)
    : `${plural(served.serverErrors, 'answer')} with a 5xx status`;
  const summary = `${count}${allowed}${routes.length > 0 ? `: ${list(routes)}` : ''}`;
  const reproduce = reproduceOf(trial, 'answers');
  if (mayBeUsual(trial, served)) {
    const { failed } = baselineOf(policy, facts);
    return {
      status: 'unproven',
      reason: 'known_errors',
      summary: `${summary}; the release before had errors too${failed ? `, in ${percent(failed.rate)} of its requests` : ''}`,
      next: TRY_COMPARE,
      reproduce,
      waiting: 'errors that may be the usual ones',
      lasting: true,
    };
  }
  const isUnheard =
    policy.errors.byDefault && !baselineOf(policy, facts).failed && unheardBaselines(policy, facts).length > 0;
  return {
    status: served.certainServerErrors > policy.errors.max && (!isUnheard || trial.timedOut) ? 'fail' : 'unproven',
    reason: 'server_errors',
    summary,
    next: "Roll back, then read the app's logs for these requests.",
    reproduce,
  };
}

/** By default, the usual errors fail a release once they are shown to be more frequent than before. */
function moreFrequent(trial: Case, served: Served): (Shortfall | false)[] {
  const { policy, facts } = trial;
  if (!policy.errors.byDefault || !needsBaseline(policy, facts)) return [];
  const baseline = baselineOf(policy, facts);
  const isHeard = unheardBaselines(policy, facts).length === 0;
  const rises = bestCaseSamples(policy, facts).map(([measure, sample]): Shortfall | false => {
    const normal = baseline[measure];
    const routes = measure === 'failed' ? `: ${list(failedAnswers(served))}` : '';
    return (
      !!normal?.bad &&
      (isHeard || (measure === 'failed' && !!baseline.main?.failed)) &&
      isMoreFrequent(sample, normal, policy.errors.confidence) && {
        status: 'fail',
        reason: 'worse_than_before',
        summary: `${describeSample(sample, 'error')}, which is more than the ${percent(normal.rate)} before${routes}`,
        next: `Roll back. To allow a small rise, set compare.`,
        reproduce: reproduceOf(trial, measure === 'failed' ? 'answers' : 'events'),
      }
    );
  });
  const routes = comparisonOf(policy, facts).failing.filter(({ isShown }) => isShown);
  return [...routes.map((route) => routeFailing(trial, route)), ...rises, awaitsBaseline(trial)];
}

function unowned(trial: Case, { serverErrors, unownedServerErrors }: Served): Shortfall | false {
  return (
    unownedServerErrors > 0 &&
    serverErrors + unownedServerErrors > trial.policy.errors.max && {
      status: 'unproven',
      reason: 'server_errors',
      summary: `${plural(unownedServerErrors, 'answer')} with a 5xx status named no release, and may be this one's`,
      next: `Label each request with its release or its upstream. ${TRY_COMPARE}`,
      reproduce: reproduceOf(trial, 'answers'),
      lasting: true,
    }
  );
}

export function againstMax(trial: Case, served: Served, seen: WindowErrors): (Shortfall | false)[] {
  const { max, byDefault } = trial.policy.errors;
  const events = seen.total;
  const older = seen.byAge.known + seen.byAge.regressed;
  const allowed = max > 0 ? `, with ${max} allowed` : '';
  const summary = `${plural(events, 'error event')}${allowed}${titles(seen, 'new', 'unknown')}`;
  return [
    notKnown(errorsOfAttempt(trial)) > max && {
      status: 'fail',
      reason: 'errors_seen',
      summary,
      next: ROLL_BACK,
      reproduce: reproduceOf(trial, 'events'),
    },
    notKnown(seen) > max && earlierErrors(trial, summary),
    served.serverErrors > max && serverErrors(trial, served, allowed),
    ...moreFrequent(trial, served),
    events > max && {
      status: 'unproven',
      reason: 'known_errors',
      summary: `${plural(older, 'error event')} of issues from before this release${allowed}${titles(seen, 'known', 'regressed')}`,
      next: `${byDefault ? TRY_COMPARE : 'Set compare or errors.budget in place of errors.max.'} Or list these in errors.ignoreIssues.`,
      reproduce: reproduceOf(trial, 'events'),
      waiting: 'errors of known issues',
      lasting: true,
    },
    repeats(trial, events),
    unowned(trial, served),
  ];
}
