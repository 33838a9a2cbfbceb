// How errors are named in a finding, whatever they are held to.

import type { Change } from '../../comparison/parts.js';
import { unheardBaselines } from '../../facts/baseline.js';
import { attemptStart } from '../../facts/deployment.js';
import { errorsInWindow, type WindowErrors } from '../../facts/errors.js';
import type { Served } from '../../facts/served.js';
import type { Issue } from '../../observations.js';
import { sourcesOf } from '../../policy.js';
import { clip, iso, list, number, percent, plural } from '../../words.js';
import { type Case, notFinished, type Shortfall } from '../finding.js';

export const ROLL_BACK = 'Roll back, then fix these errors.';

export function reproduceOf({ policy }: Case, what: 'events' | 'answers'): string {
  const [source] = what === 'events' ? sourcesOf(policy, 'errors') : sourcesOf(policy, 'traffic', 'traces');
  return source?.reproduce ?? policy.command;
}

export function titles(events: WindowErrors, ...ages: Issue['age'][]): string {
  const issues = events.issues.filter(({ age }) => ages.includes(age));
  return issues.length > 0
    ? `: ${list(
        issues.map(({ id, title }) => `${clip(title, 100)} (${id})`),
        2,
      )}`
    : '';
}

export const failedAnswers = ({ failing }: Served): string[] => [
  ...new Set(
    failing
      .toSorted((a, b) => b.count - a.count)
      .map(({ status, failure, path }) => `${failure ?? status}${path ? ` on ${path}` : ''}`),
  ),
];

/** Errors that are too many only with those from before this deploy's processes were started. */
export function earlierErrors(trial: Case, summary: string): Shortfall {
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

export const errorsOfAttempt = ({ policy, facts }: Case): WindowErrors =>
  errorsInWindow(policy, facts, attemptStart(policy, facts));

export function routeFailing(trial: Case, { name, sample, normal, isShown, isNew }: Change): Shortfall {
  const summary = `${name} failed ${number(sample.bad)} of ${plural(sample.requests, 'time')}, ${isNew ? 'and the baseline does not have it' : `against ${percent(normal.rate)} before`}`;
  return {
    status: isShown ? 'fail' : 'unproven',
    reason: 'route_failing',
    summary,
    next: isShown
      ? "Roll back, then read the app's logs for this route."
      : "Read the app's logs for this route. If it has always failed, add it to traffic.ignorePaths. Otherwise more requests may show whether this is chance.",
    reproduce: reproduceOf(trial, 'answers'),
    waiting: summary,
  };
}

export const awaitsBaseline = (trial: Case): Shortfall | false =>
  unheardBaselines(trial.policy, trial.facts).length > 0 &&
  notFinished(trial, 'the baseline has not been read', 'the baseline');
