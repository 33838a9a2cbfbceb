import { isNo } from '../answers.js';
import type { CheckEvidence } from '../evidence.js';
import { liveOf, resultOf } from '../facts/state.js';
import { type CheckInfo, sourcesOf } from '../policy.js';
import { iso, quote } from '../words.js';
import { type Case, conclude, type Finding, notFinished, type Shortfall } from './finding.js';

/** A person's yes is recorded, and is never proof. A no is enough to withhold a pass. */
function judgeHuman(trial: Case, check: CheckInfo): Finding {
  const { policy } = trial;
  const { id, required, subject, answer, answeredBy, answeredAt, onFail } = check;
  const when = answeredAt === undefined ? undefined : iso(answeredAt);
  const files = resultOf(trial.facts, id);
  const base = {
    id,
    required,
    enforced: false,
    evidence: {
      type: 'human',
      question: subject,
      answer: answer ?? null,
      answered_by: answeredBy,
      answered_at: when,
      attachments: files?.attachments,
    } satisfies CheckEvidence,
  };
  const reproduce = `prodproof answer ${id}=yes --run ${quote(policy.release)}`;
  if (answer === undefined && required) {
    return {
      ...{ ...base, status: 'blocked', reason: 'needs_answer', reproduce },
      summary: `a person must answer: ${subject}`,
      question: subject,
      next: `Ask a person, then run \`prodproof answer ${id}=yes\` or \`${id}=no\`. That does not wait for traffic again.`,
    };
  }
  const said = answer === undefined ? 'not answered' : `${answeredBy ?? 'a person'} answered: ${answer}`;
  const attaches = policy.sources.some((source) => source.id === `check:${id}`);
  if (required && attaches && files?.result !== 'pass' && !isNo(answer ?? '')) {
    if (!files) return { ...base, ...notFinished(trial, 'its files are attached once the release is live') };
    const next = 'Put the file in place, or correct `attach`, and run again.';
    return {
      ...base,
      status: 'unproven',
      reason: 'check_broken',
      summary: files.detail,
      next,
      reproduce,
      lasting: true,
    };
  }
  if (!required || !isNo(answer ?? ''))
    return { ...base, status: 'advisory', summary: `advisory, not proof: ${subject} (${said})` };
  const fails = onFail === 'failed';
  return {
    ...{ ...base, status: fails ? 'fail' : 'unproven', reason: 'check_failed', reproduce, lasting: true },
    summary: `${subject} (${said})`,
    next: `Fix what they found, and ask again.${fails ? '' : ' It is no reason to roll back.'}`,
  };
}

/** A check that finds fault with a file or a wording says nothing about production. */
const condemns = ({ type, onFail }: CheckInfo): boolean =>
  onFail ? onFail === 'failed' : type !== 'scope' && type !== 'file';

/** Another release may have answered the check, which the next probe would show. */
const isConfirmed = ({ policy, facts, timedOut }: Case, at: number): boolean =>
  timedOut || sourcesOf(policy, 'probe').every(({ id }) => (facts.reads.get(id)?.last.began ?? 0) > at);

function judgeRun(trial: Case, check: CheckInfo): Finding {
  const { id, type, required, subject, canFail } = check;
  const { policy, facts } = trial;
  const seen = resultOf(facts, id);
  const reproduce = policy.sources.find((source) => source.id === `check:${id}`)?.reproduce ?? policy.command;
  const shortfall = (): Shortfall | false => {
    if (!seen && liveOf(facts) === null) return notFinished(trial, 'not run: checks start once the release is live');
    if (!seen) return notFinished(trial, 'it did not finish', `check ${id}`);
    if (seen.result === 'pass') return false;
    const base = { summary: seen.detail, reproduce, lasting: true };
    if (seen.result === 'broken') {
      const next = 'The check could not run to its end. Fix it, and run again.';
      return { ...base, status: 'unproven', reason: 'check_broken', next };
    }
    const fails = condemns(check);
    return {
      ...base,
      status: fails && (!required || isConfirmed(trial, seen.at)) ? 'fail' : 'unproven',
      reason: 'check_failed',
      next: `Read the check's output in the record, and fix what it found.${fails ? '' : ' It is no reason to roll back, unless the check has `onFail: failed`.'}`,
      lasting: !fails,
    };
  };
  const result = seen && {
    exit_code: seen.exitCode,
    duration_ms: seen.at - seen.began,
    output: seen.output,
    attachments: seen.attachments,
  };
  return {
    ...conclude(id, [shortfall()], {
      summary: seen?.detail ?? '',
      evidence: { type, [type]: subject, ...result, can_fail: canFail },
      notes: canFail === false ? ['`prodproof falsify` found that this check passes whatever happens'] : [],
    }),
    required,
  };
}

export const judgeChecks = (trial: Case): Finding[] =>
  trial.policy.checks.map((check) => (check.type === 'human' ? judgeHuman : judgeRun)(trial, check));
