// Answers the `human` checks of a run that has ended. The new record has that run's observations and that run's time.
import { createPublicKey } from 'node:crypto';
import { join } from 'node:path';
import { isNo, isYes } from '../core/answers.js';
import { decide } from '../core/decide.js';
import { documentOf, type ProofDocument } from '../core/document.js';
import { canonicalEnv } from '../core/environments.js';
import type { Policy } from '../core/policy.js';
import { list } from '../core/words.js';
import { VERSION } from '../kit/environment.js';
import { Secrets } from '../kit/secrets.js';
import { UsageError } from '../kit/usage-error.js';
import { readKey } from '../store/attestation.js';
import { copyFiles, readWholeRun } from '../store/import.js';
import { hintOf, type LedgerEntry, newestEntry, standingEntry } from '../store/ledger.js';
import { RunFolder, type Storage } from '../store/run-folder.js';
import { whoAnswers } from './options.js';

export interface Answering {
  out: string;
  /** A run's name or its end, or a release. */
  run?: string;
  by?: string;
  /** The file of the private key that the run was signed with. */
  sign?: string;
}

async function entryToAnswer(ids: string[], { out, run }: Answering): Promise<LedgerEntry> {
  const asked = await newestEntry(out, {
    keep: (one) =>
      run === undefined ? ids.some((id) => one.gaps?.includes(id)) : one.run.endsWith(run) || one.release === run,
  });
  if (!asked) {
    const what = run === undefined ? `that waits for an answer to ${list(ids)}. Name one with --run` : `"${run}"`;
    throw new UsageError(`there is no run in ${out} ${what}`);
  }
  const latest = await standingEntry(out, {
    hint: hintOf('service', asked.service),
    keep: ({ env }) => canonicalEnv(env) === canonicalEnv(asked.env),
  });
  if (!latest || latest.run === asked.run || (run === undefined && latest.release === asked.release))
    return latest ?? asked;
  throw new UsageError(
    `a later run supersedes ${asked.run}: ${latest.release} was ${latest.outcome} at ${latest.ran_at}. To answer for that one, pass --run ${latest.run}`,
  );
}

function withAnswers(policy: Policy, answers: Map<string, string>, by: string | undefined): Policy['checks'] {
  const asked = policy.checks.filter(({ type }) => type === 'human').map(({ id }) => id);
  for (const id of answers.keys())
    if (!asked.includes(id))
      throw new UsageError(
        `the run of ${policy.release} has no human check ${id}. It has: ${list(asked, 10) || 'none'}`,
      );
  const secrets = new Secrets();
  secrets.addFromEnvironment(process.env);
  const given = { answeredBy: whoAnswers(by, process.env), answeredAt: Date.now() };
  return policy.checks.map((check) => {
    const answer = answers.get(check.id);
    return answer === undefined ? check : { ...check, ...given, answer: secrets.hide(answer, 'secret') };
  });
}

export async function answerRun(
  answers: Map<string, string>,
  options: Answering,
): Promise<Storage & { document: ProofDocument }> {
  for (const [id, answer] of answers)
    if (!isYes(answer) && !isNo(answer))
      throw new UsageError(`an answer is ${id}=yes or ${id}=no. A comment may follow, as in "${id}=no, it is unclear"`);
  const { out, sign, by } = options;
  const entry = await entryToAnswer([...answers.keys()], options);
  const key = sign === undefined ? undefined : await readKey(sign, 'private');
  // A signature must not vouch for observations that this key has not signed before.
  const earlier = await readWholeRun(join(out, entry.document), key && createPublicKey(key));
  const { policy: asked, observations, endedAt } = earlier.stored;
  const policy = { ...asked, version: VERSION, checks: withAnswers(asked, answers, by), answersRun: entry.run };
  // One millisecond later, so that it supersedes the run in any ledger, and is no fresher.
  const at = endedAt + 1;
  const verdict = decide(policy, observations, at);

  const { service, env, release, startedAt } = policy;
  const folder = RunFolder.create(out, service);
  await copyFiles(earlier, folder.path);
  folder.begin(policy, { service, env, release, startedAt, deadline: at });
  for (const seen of observations) folder.append(seen);
  const document = documentOf(policy, verdict, folder.name);
  return { document, ...(await folder.finish(document, at, key)) };
}
