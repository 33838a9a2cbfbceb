import type { CheckInfo } from '../policy.js';
import { quote } from '../words.js';
import { type Case, conclude, type Finding, notFinished, type Shortfall } from './finding.js';

/** What a person says is recorded, and is never proof. */
function judgeHuman({ policy }: Case, { id, required, subject, answer }: CheckInfo): Finding {
  const base = {
    id,
    required,
    enforced: false,
    evidence: { type: 'human', question: subject, answer: answer ?? null },
  };
  if (answer !== undefined || !required) {
    return {
      ...base,
      status: 'advisory',
      summary: `advisory, not proof: ${subject} (${answer === undefined ? 'not answered' : `answer: ${answer}`})`,
    };
  }
  return {
    ...base,
    status: 'blocked',
    reason: 'needs_answer',
    summary: `a person must answer: ${subject}`,
    question: subject,
    next: `Ask a person, then run again with --answer ${id}=TEXT.`,
    reproduce: `${policy.command} --answer ${quote(`${id}=TEXT`)}`,
  };
}

function judgeRun(trial: Case, { id, type, required, subject }: CheckInfo): Finding {
  const { policy, facts } = trial;
  const seen = facts.checks.get(`check:${id}`);
  const reproduce = policy.sources.find((source) => source.id === `check:${id}`)?.reproduce ?? policy.command;
  const shortfall = (): Shortfall | false => {
    if (!seen)
      return notFinished(
        trial,
        facts.live === null ? 'not run: checks start once the release is live' : 'it did not finish',
        facts.live === null ? undefined : `check ${id}`,
      );
    if (seen.result === 'pass') return false;
    return seen.result === 'fail'
      ? {
          status: 'fail',
          reason: 'check_failed',
          summary: seen.detail,
          next: "Read the check's output in the record, and mend what it found.",
          reproduce,
        }
      : {
          status: 'unproven',
          reason: 'check_broken',
          summary: seen.detail,
          next: 'The check could not run to its end. Mend it, and run again.',
          reproduce,
          lasting: true,
        };
  };
  const result = seen && {
    exit_code: seen.exitCode,
    duration_ms: seen.at - seen.began,
    output: seen.output,
    attachments: seen.attachments,
  };
  return {
    ...conclude(id, [shortfall()], { summary: seen?.detail ?? '', evidence: { type, [type]: subject, ...result } }),
    required,
  };
}

export const judgeChecks = (trial: Case): Finding[] =>
  trial.policy.checks.map((check) => (check.type === 'human' ? judgeHuman : judgeRun)(trial, check));
