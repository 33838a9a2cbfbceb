import { hasSettledRead } from '../facts/phases.js';
import { currentSample, errorTarget, kindestSample, settledSample } from '../facts/rates.js';
import { type Served, servedSoFar } from '../facts/served.js';
import { errorEvents, eventsFrom } from '../facts/tracker.js';
import type { Issue } from '../observations.js';
import { sourcesOf } from '../policy.js';
import { describeTag, isOurs, isSuspect } from '../releases.js';
import { outlook, shownOver, shownUnder, type Target, upperBound } from '../statistics.js';
import { clip, list, number, percent, plural } from '../words.js';
import { describeSample, describeTarget, inconclusive, overBudget } from './budget.js';
import { type Case, conclude, type Finding, notFinished, type Shortfall, unread } from './finding.js';

const ROLL_BACK = 'Roll back, then mend these errors.';

function reproduceOf({ policy }: Case, what: 'events' | 'answers'): string {
  const [source] = what === 'events' ? sourcesOf(policy, 'errors') : sourcesOf(policy, 'traffic', 'traces');
  return source?.reproduce ?? policy.command;
}

function titles({ facts }: Case, ...ages: Issue['age'][]): string {
  const issues = facts.tracker.errors?.issues.filter(({ age }) => ages.includes(age)) ?? [];
  return issues.length > 0
    ? `: ${list(
        issues.map(({ id, title }) => `${clip(title, 100)} (${id})`),
        2,
      )}`
    : '';
}

const failingRoutes = ({ failing }: Served): string[] => [
  ...new Set(failing.map(({ status, path }) => `${status}${path ? ` on ${path}` : ''}`)),
];

/** While the old release still answers, the window is its containers', and may hold an earlier attempt at this release. */
function eventsCondemn({ policy, facts }: Case): 'fail' | 'unproven' {
  const last = facts.tracker.errors?.tags.find((tag) => isOurs(policy, tag))?.lastErrorAt ?? Infinity;
  const oldAnswers = sourcesOf(policy, 'probe').some(({ id }) => {
    const seen = facts.reads.get(id)?.last;
    return !seen || (seen.kind === 'probe' && seen.answer === 'other_release');
  });
  return facts.live === null && policy.since === null && oldAnswers && last < eventsFrom(policy.startedAt)
    ? 'unproven'
    : 'fail';
}

function againstMax(trial: Case, served: Served): (Shortfall | false)[] {
  const { max } = trial.policy.errors;
  const seen = trial.facts.tracker.errors;
  const events = errorEvents(seen);
  const older = (seen?.counts.known ?? 0) + (seen?.counts.regressed ?? 0);
  const allowed = max > 0 ? `, with ${max} allowed` : '';
  const routes = failingRoutes(served);
  const answers = `${plural(served.serverErrors, 'answer')} with a 5xx status${allowed}${routes.length > 0 ? `: ${list(routes)}` : ''}`;
  return [
    events - older > max && {
      status: eventsCondemn(trial),
      reason: 'errors_seen',
      summary: `${plural(events, 'error event')}${allowed}${titles(trial, 'new', 'unknown')}`,
      next: ROLL_BACK,
      reproduce: reproduceOf(trial, 'events'),
    },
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
      summary: `${plural(older, 'error event')} of issues from before this release${allowed}${titles(trial, 'known', 'regressed')}`,
      next: 'Set errors.budget (`prodproof doctor` suggests one), or list these in errors.ignoreIssues.',
      reproduce: reproduceOf(trial, 'events'),
      waiting: 'errors of known issues',
      lasting: true,
    },
  ];
}

function againstBudget(trial: Case, served: Served, target: Target): (Shortfall | false)[] {
  const { policy, facts } = trial;
  const seen = policy.errors.failOnNew ? facts.tracker.errors : null;
  const fresh = (seen?.counts.new ?? 0) + (seen?.counts.regressed ?? 0);
  const undated = (seen?.counts.unknown ?? 0) + (seen?.backdated ?? 0);
  const [kindest, current] = [kindestSample(policy, facts), currentSample(policy, facts)];
  const reproduce = reproduceOf(trial, served.serverErrors >= current.bad && current.bad > 0 ? 'answers' : 'events');
  return [
    fresh > 0 && {
      status: eventsCondemn(trial),
      reason: 'new_issue',
      summary: `${plural(fresh, 'error event')} of issues that are new in this release or came back${titles(trial, 'new', 'regressed')}`,
      next: `${ROLL_BACK} To hold them to the budget alone, set errors.failOnNew to false.`,
      reproduce: reproduceOf(trial, 'events'),
    },
    shownOver(kindest, target) && overBudget(kindest, target, 'error', reproduce),
    undated > 0 && {
      status: seen?.question ? 'blocked' : 'unproven',
      reason: seen?.question ? 'denied' : 'partial',
      summary: `it is not known whether the issues of ${plural(undated, 'error event')} are new${titles(trial, 'unknown')}`,
      next: 'Let the token read issues (event:read) and check the clock of the app, or set errors.failOnNew to false.',
      reproduce: reproduceOf(trial, 'events'),
      question: seen?.question,
      waiting: 'the age of issues',
    },
    !shownUnder(current, target) && current.requests > 0 && inconclusive(trial, current, target, 'error', reproduce),
  ];
}

function misfiled(trial: Case): Shortfall | false {
  const { policy, facts } = trial;
  const after = (facts.live ?? Infinity) + policy.stableForMs;
  const tags =
    facts.tracker.errors?.tags.filter((tag) => isSuspect(policy, tag) && (tag.lastErrorAt ?? 0) > after) ?? [];
  return (
    tags.length > 0 && {
      status: 'unproven',
      reason: 'misfiled_errors',
      summary: `errors under other tags kept coming after this release went live: ${list(tags.map(describeTag))}`,
      next: "They may be this release's: check SENTRY_RELEASE in every process. If another app sends them, add its release to errors.ignoreReleases.",
      reproduce: reproduceOf(trial, 'events'),
      waiting: 'errors under another tag',
      lasting: true,
    }
  );
}

/** `grounds` are the traffic, release and tracker findings: without them, zero errors means nothing. */
export function judgeErrors(trial: Case, grounds: Finding[]): Finding {
  const { policy, facts } = trial;
  const served = servedSoFar(policy, facts);
  const seen = facts.tracker.errors;
  const target = errorTarget(policy);
  const events = errorEvents(seen);
  const open = grounds.filter(({ status }) => status !== 'pass');
  const soFar = seen
    ? `${plural(Math.max(events, served.serverErrors), 'error')} seen under this release`
    : 'no errors could be read';
  const counted = facts.cut?.served ?? served;
  const sample = target
    ? settledSample(policy, facts, counted)
    : { requests: counted.good + counted.serverErrors, bad: Math.max(events, served.serverErrors) };
  const shortfalls = [
    ...(target ? againstBudget(trial, served, target) : againstMax(trial, served)),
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
      events: seen ? events : null,
      server_errors: sourcesOf(policy, 'traffic').some(({ id }) => facts.reads.get(id)?.good)
        ? served.serverErrors
        : served.serverErrors || null,
      ...(target ? { budget: target.budget } : { max: policy.errors.max }),
      ...(passes && { bound: { errors: sample.bad, requests: sample.requests, rate_below: rateBelow, confidence } }),
      ...(target && !facts.cut && { requests_needed: outlook(currentSample(policy, facts), target)?.more ?? null }),
      issues: seen?.issues ?? [],
      ...(served.failing.length > 0 && { failing: failingRoutes(served).slice(0, 20) }),
      ...(seen && seen.ignored.length > 0 && { ignored: seen.ignored }),
      link: sourcesOf(policy, 'errors')[0]?.link,
    },
    notes: [
      ...(seen?.ignored.length
        ? [
            `Ignored: ${list(
              seen.ignored.map(({ rule, count }) => `${rule} (${number(count)})`),
              10,
            )}`,
          ]
        : []),
      ...(seen?.backdated
        ? [`${plural(seen.backdated, 'error')} arrived during the run stamped before the window: check the app's clock`]
        : []),
    ],
  });
}
