import { attemptStart, servingSince } from '../facts/deployment.js';
import { errorsInside, errorsInWindow, eventsFrom, type WindowErrors, windowStartOf } from '../facts/errors.js';
import { badSessions, droppedEvents, isAccepted } from '../facts/losses.js';
import { hasSettledRead } from '../facts/phases.js';
import { bestCaseSamples, currentSample, errorTarget, settledSample } from '../facts/rates.js';
import { type Served, servedSoFar } from '../facts/served.js';
import { liveOf, observationEndOf } from '../facts/state.js';
import type { Issue } from '../observations.js';
import { sourcesOf } from '../policy.js';
import { before, since } from '../ranges.js';
import { describeTag, isSuspect } from '../releases.js';
import { applies } from '../rules.js';
import { outlook, shownOver, shownUnder, type Target, upperBound } from '../statistics.js';
import { clip, iso, list, number, percent, plural } from '../words.js';
import { describeSample, describeTarget, inconclusive, overBudget } from './budget.js';
import { type Case, conclude, type Finding, notesOf, notFinished, type Shortfall, unread } from './finding.js';

const MOST_ISSUES = 10;
const ROLL_BACK = 'Roll back, then mend these errors.';

function reproduceOf({ policy }: Case, what: 'events' | 'answers'): string {
  const [source] = what === 'events' ? sourcesOf(policy, 'errors') : sourcesOf(policy, 'traffic', 'traces');
  return source?.reproduce ?? policy.command;
}

function titles(events: WindowErrors, ...ages: Issue['age'][]): string {
  const issues = events.issues.filter(({ age }) => ages.includes(age));
  return issues.length > 0
    ? `: ${list(
        issues.map(({ id, title }) => `${clip(title, 100)} (${id})`),
        2,
      )}`
    : '';
}

const failingRoutes = ({ failing }: Served): string[] => [
  ...new Set(failing.map(({ status, failure, path }) => `${failure ?? status}${path ? ` on ${path}` : ''}`)),
];

/** Errors that are too many only with those from before this deploy's processes were started. */
function earlierErrors(trial: Case, summary: string): Shortfall {
  const start = iso(attemptStart(trial.policy, trial.facts));
  return {
    status: 'unproven',
    reason: 'earlier_errors',
    summary: `${summary}; from before ${start}, so perhaps of an earlier deploy of this release`,
    next: `If this release was deployed or restarted again on purpose, run again with --since ${start}. Otherwise it crashed, and these errors may say why.`,
    reproduce: reproduceOf(trial, 'events'),
    waiting: 'errors from before the last start',
    lasting: true,
  };
}

const errorsOfAttempt = ({ policy, facts }: Case): WindowErrors =>
  errorsInWindow(policy, facts, attemptStart(policy, facts));

const notKnown = ({ total, byAge }: WindowErrors): number => total - byAge.known - byAge.regressed;
const newOrBack = ({ byAge }: WindowErrors): number => byAge.new + byAge.regressed;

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
    next: `Read the app's logs. If the app ignores these errors on purpose, add ${open.why.split('/').at(-1)} to tracker.acceptLoss. If they are the usual noise, set errors.budget.`,
    reproduce: sourcesOf(policy, 'sessions')[0]?.reproduce ?? policy.command,
    waiting: 'failed requests with no event',
    lasting: true,
  };
}

function againstMax(trial: Case, served: Served, seen: WindowErrors): (Shortfall | false)[] {
  const { max } = trial.policy.errors;
  const events = seen.total;
  const older = seen.byAge.known + seen.byAge.regressed;
  const allowed = max > 0 ? `, with ${max} allowed` : '';
  const summary = `${plural(events, 'error event')}${allowed}${titles(seen, 'new', 'unknown')}`;
  const routes = failingRoutes(served);
  const answers = `${served.failing.some(({ failure }) => failure) ? plural(served.serverErrors, 'failed request') : `${plural(served.serverErrors, 'answer')} with a 5xx status`}${allowed}${routes.length > 0 ? `: ${list(routes)}` : ''}`;
  return [
    notKnown(errorsOfAttempt(trial)) > max && {
      status: 'fail',
      reason: 'errors_seen',
      summary,
      next: ROLL_BACK,
      reproduce: reproduceOf(trial, 'events'),
    },
    notKnown(seen) > max && earlierErrors(trial, summary),
    served.serverErrors > max && {
      status: served.certainServerErrors > max ? 'fail' : 'unproven',
      reason: 'server_errors',
      summary: answers,
      next: "Roll back, then read the app's logs for these requests.",
      reproduce: reproduceOf(trial, 'answers'),
    },
    events > max && {
      status: 'unproven',
      reason: 'known_errors',
      summary: `${plural(older, 'error event')} of issues from before this release${allowed}${titles(seen, 'known', 'regressed')}`,
      next: 'Set errors.budget (`prodproof doctor` suggests one), or list these in errors.ignoreIssues.',
      reproduce: reproduceOf(trial, 'events'),
      waiting: 'errors of known issues',
      lasting: true,
    },
    repeats(trial, events),
  ];
}

function againstBudget(trial: Case, served: Served, seen: WindowErrors, target: Target): (Shortfall | false)[] {
  const { policy, facts } = trial;
  const { failOnNew } = policy.errors;
  const fresh = failOnNew ? newOrBack(seen) : 0;
  const summary = `${plural(fresh, 'error event')} of issues that are new in this release or came back${titles(seen, 'new', 'regressed')}`;
  const undated = failOnNew ? seen.byAge.unknown + seen.backdated : 0;
  const question = facts.tracker.errors?.last.question;
  const over = bestCaseSamples(policy, facts).find((sample) => shownOver(sample, target));
  const current = currentSample(policy, facts);
  const reproduce = reproduceOf(trial, served.serverErrors >= current.bad && current.bad > 0 ? 'answers' : 'events');
  return [
    fresh > 0 &&
      newOrBack(errorsOfAttempt(trial)) > 0 && {
        status: 'fail',
        reason: 'new_issue',
        summary,
        next: `${ROLL_BACK} To hold them to the budget alone, set errors.failOnNew to false.`,
        reproduce: reproduceOf(trial, 'events'),
      },
    fresh > 0 && earlierErrors(trial, summary),
    over !== undefined && overBudget(over, target, 'error', reproduce),
    undated > 0 && {
      status: question ? 'blocked' : 'unproven',
      reason: question ? 'denied' : 'partial',
      summary: `it is not known whether the issues of ${plural(undated, 'error event')} are new${titles(seen, 'unknown')}`,
      next: 'Let the token read issues (event:read) and check the clock of the app, or set errors.failOnNew to false.',
      reproduce: reproduceOf(trial, 'events'),
      question,
      waiting: 'the age of issues',
    },
    !shownUnder(current, target) && current.requests > 0 && inconclusive(trial, current, target, 'error', reproduce),
  ];
}

function misfiled(trial: Case): Shortfall | false {
  const { policy, facts } = trial;
  const after = (liveOf(facts) ?? Infinity) + policy.stableForMs;
  const tags =
    facts.tracker.errors?.last.tags.filter((tag) => isSuspect(policy, tag) && (tag.lastErrorAt ?? 0) > after) ?? [];
  return (
    tags.length > 0 && {
      status: 'unproven',
      reason: 'misfiled_errors',
      summary: `errors under other tags kept coming after this release went live: ${list(tags.map(describeTag))}`,
      next: `They may be this release's: check ${policy.advice.releaseSetting} in every process. If another app sends them, add its release to errors.ignoreReleases.`,
      reproduce: reproduceOf(trial, 'events'),
      waiting: 'errors under another tag',
      lasting: true,
    }
  );
}

function incomplete(trial: Case): Shortfall | false {
  const why = trial.facts.tracker.errors?.last.incomplete;
  return (
    why !== undefined && {
      status: 'unproven',
      reason: 'partial',
      summary: `not all of this release's errors could be counted: ${why}`,
      next: "Look at this release's errors in the tracker, then run again.",
      reproduce: reproduceOf(trial, 'events'),
      waiting: 'a full count of errors',
    }
  );
}

const noSource = ({ policy }: Case): Shortfall => ({
  status: 'unproven',
  reason: 'not_measurable',
  summary: 'there is no source of errors',
  next: 'Name a tracker in the config.',
  reproduce: policy.command,
});

function windowNotes({ policy, facts }: Case, seen: WindowErrors): string[] {
  const start = eventsFrom(windowStartOf(policy, facts));
  const outside = errorsInside(policy, facts, before(start)) - seen.backdated;
  const beforeRun = errorsInside(policy, facts, { from: start, until: policy.startedAt });
  const cannotTell = beforeRun > 0 && facts.window?.basis === 'lookback' && servingSince(policy, facts) === null;
  return [
    ...(outside > 0
      ? [
          `This release also had ${plural(outside, 'error')} before the window opened at ${iso(start)}, which do not count`,
        ]
      : []),
    ...(cannotTell
      ? [
          `Of these errors, ${number(beforeRun)} came before this run, and no source shows when the release was started. If they are of an earlier deploy of it, run again with --since and the time of this deploy`,
        ]
      : []),
  ];
}

/** `grounds` are the traffic, release and tracker findings: without them, zero errors means nothing. */
export function judgeErrors(trial: Case, grounds: Finding[]): Finding {
  const { policy, facts } = trial;
  const served = servedSoFar(policy, facts);
  const wasRead = facts.tracker.errors !== null;
  const seen = errorsInWindow(policy, facts);
  const target = errorTarget(policy);
  const events = seen.total;
  const ignored = [...seen.ignored].map(([rule, count]) => ({ rule, count }));
  const open = grounds.filter(({ status }) => status !== 'pass');
  const soFar = wasRead
    ? `${plural(Math.max(events, served.serverErrors), 'error')} seen under this release`
    : 'no errors could be read';
  const counted = observationEndOf(facts)?.served ?? served;
  const sample = target
    ? settledSample(policy, facts, counted)
    : { requests: counted.good + counted.serverErrors, bad: Math.max(events, served.serverErrors) };
  const shortfalls = [
    ...(target ? againstBudget(trial, served, seen, target) : againstMax(trial, served, seen)),
    incomplete(trial),
    sourcesOf(policy, 'errors').length === 0 && noSource(trial),
    misfiled(trial),
    ...sourcesOf(policy, 'errors').map((source) => !hasSettledRead(policy, facts, source) && unread(trial, source)),
    open.length > 0 && {
      ...notFinished(
        trial,
        `${soFar}, which proves nothing without ${open
          .map(({ id }) => id)
          .join(', ')
          .replace(/, (\w+)$/, ' and $1')}`,
      ),
      lasting: open.every(({ lasting }) => lasting),
    },
  ];
  const passes = !shortfalls.some(Boolean);
  const { confidence } = policy.errors;
  const rateBelow = passes ? (target?.budget ?? upperBound(sample, confidence)) : 1;
  const bound = target
    ? `under ${describeTarget(target)}`
    : `the rate is below ${percent(rateBelow)} at ${percent(confidence)} confidence`;
  return conclude('errors', shortfalls, {
    summary: `${describeSample(sample, 'error')}: ${bound}`,
    evidence: {
      // A count that could not be read is null, never zero.
      events: wasRead ? events : null,
      server_errors: sourcesOf(policy, 'traffic').some(({ id }) => facts.reads.get(id)?.good)
        ? served.serverErrors
        : served.serverErrors || null,
      ...(target ? { budget: target.budget } : { max: policy.errors.max }),
      ...(passes && { bound: { errors: sample.bad, requests: sample.requests, rate_below: rateBelow, confidence } }),
      ...(target &&
        !observationEndOf(facts) && { requests_needed: outlook(currentSample(policy, facts), target)?.more ?? null }),
      issues: seen.issues.slice(0, MOST_ISSUES).map(({ alias, ...issue }) => issue),
      ...(served.failing.length > 0 && { failing: failingRoutes(served).slice(0, 20) }),
      ...(wasRead && ignored.length > 0 && { ignored }),
      link: sourcesOf(policy, 'errors')[0]?.link,
    },
    notes: [
      ...(wasRead && ignored.length > 0
        ? [
            `Ignored: ${list(
              ignored.map(({ rule, count }) => `${rule} (${number(count)})`),
              10,
            )}`,
          ]
        : []),
      ...windowNotes(trial, seen),
      ...notesOf(trial, sourcesOf(policy, 'errors', 'traces')),
      ...(seen.backdated
        ? [`${plural(seen.backdated, 'error')} arrived during the run stamped before the window: check the app's clock`]
        : []),
    ],
  });
}
