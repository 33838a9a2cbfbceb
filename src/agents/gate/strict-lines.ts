// The lines that `--strict` adds. A bare gate prints those that fail as notes.
import { witnessesOf } from '../../core/commit.js';
import { canonicalEnv } from '../../core/environments.js';
import { servingSince } from '../../core/facts/deployment.js';
import { SECOND_MS } from '../../core/numbers.js';
import { iso, list, plural } from '../../core/words.js';
import { readFalsified } from '../../store/falsified.js';
import { failuresOf, hintOf, newestEntry } from '../../store/ledger.js';
import { subjectsIn } from './claim-subjects.js';
import { attempt, type Demands, type GateLine, line, type Standard } from './demands.js';
import { ledgersOf, type Observed } from './observed.js';
import { strictPolicyLine } from './policy-line.js';
import type { GateRecord, OwnRecord } from './record.js';

const NO_OBSERVATIONS = 'it has no observations, so its verdict cannot be checked';

function observationsLine(own: OwnRecord, run: Observed): GateLine {
  if (Date.parse(own.ran_at) > run.endedAt + SECOND_MS)
    return line('observations', false, `its observations end at ${iso(run.endedAt)}, before its ran_at`);
  const edited = (['env', 'commit', 'loopback'] as const).filter((key) => own[key] !== run.policy[key]);
  return edited.length > 0
    ? line('observations', false, `it differs from its observations in ${list(edited)}`)
    : line('observations', true, 'it has the observations that it was judged on');
}

/** A deploy shows as newer containers or processes, or as another release that was verified in between. */
async function wasDeployedAfter(failedAt: number, own: OwnRecord, run: Observed, out: string): Promise<boolean> {
  const startedAt = servingSince(run.policy, run.facts());
  // Some sources give whole seconds.
  if (startedAt && (startedAt % SECOND_MS === 0 ? startedAt + SECOND_MS : startedAt) > failedAt) return true;
  const other = await newestEntry(out, {
    hint: hintOf('service', own.service),
    keep: ({ env, release, outcome, ran_at }) =>
      canonicalEnv(env) === canonicalEnv(own.env) &&
      release !== own.release &&
      outcome === 'verified' &&
      Date.parse(ran_at) < Date.parse(own.ran_at),
  });
  return other !== undefined && Date.parse(other.ran_at) > failedAt;
}

async function retryLine(record: GateRecord, own: OwnRecord, run: Observed, out: string): Promise<GateLine> {
  const listed = await Promise.all(ledgersOf(record, out).map((folder) => failuresOf(folder, own)));
  const known = [...listed.flat(), ...(run.policy.earlierFailures ?? [])];
  const failures = [...new Map(known.map((one) => [one.run, Date.parse(one.ran_at)]))]
    .filter(([name, at]) => name !== own.run && at <= Date.parse(own.ran_at))
    .sort(([, a], [, b]) => b - a);
  const [last] = failures;
  if (!last) return line('retry', true, `no earlier run of ${own.release} failed`);
  const [name, at] = last;
  const before = `${own.release} failed ${plural(failures.length, 'time')} before, last at ${iso(at)} (${name})`;
  return (await wasDeployedAfter(at, own, run, out))
    ? line('retry', true, `${before}, and has been deployed again since`)
    : line('retry', false, `${before}, and nothing shows a deploy since. Fix the cause, and deploy again`);
}

/** With no release named, "it works" is about the newest work. */
function checkoutLines(own: OwnRecord, { release, commit, claim = '' }: Demands, { lastCommit }: Standard): GateLine[] {
  if (!lastCommit || release !== undefined || commit !== undefined || subjectsIn(claim, own).namesRelease) return [];
  // Git keeps whole seconds, so within one the record's commit decides.
  const isOlder = Date.parse(own.ran_at) < lastCommit.at + (own.commit === lastCommit.sha ? 0 : SECOND_MS);
  const last = `the checkout's last commit, ${lastCommit.sha.slice(0, 7)} of ${iso(lastCommit.at)}`;
  return [
    line(
      'checkout',
      !isOlder,
      isOlder
        ? `it is older than ${last}. Verify again, or name the release that you mean`
        : `it is newer than ${last}`,
    ),
  ];
}

function deployedLines({ release, criteria }: OwnRecord, { commit }: Demands): GateLine[] {
  if (commit === undefined) return [];
  const witnesses = witnessesOf(commit, release, criteria);
  const text =
    witnesses.length > 0
      ? `${commit.slice(0, 12)} is named by the ${witnesses.join(' and the ')}`
      : `neither the release, a probe nor an image names ${commit.slice(0, 12)}, so it may not be what is deployed`;
  return [line('deployed', witnesses.length > 0, text)];
}

async function checksLines(run: Observed, out: string): Promise<GateLine[]> {
  const checks = run.policy.checks.filter(({ required, type }) => required && type !== 'human');
  if (checks.length === 0) return [];
  const known = await readFalsified(out);
  const whose = (canFail: boolean): string[] =>
    checks.filter((check) => (known.get(check.sha256 ?? '') ?? check.canFail) === canFail).map(({ id }) => id);
  const fakes = whose(false);
  const text =
    fakes.length > 0
      ? `\`prodproof falsify\` found that ${list(fakes)} cannot fail, so passing shows nothing`
      : `\`prodproof falsify\` has seen ${whose(true).length} of ${plural(checks.length, 'required check')} fail, and found no fake`;
  return [line('checks', fakes.length === 0, text)];
}

export async function strictLines(
  record: GateRecord,
  run: Observed | undefined,
  demands: Demands,
  standard: Standard,
): Promise<GateLine[]> {
  const { own } = record;
  if (!own) return [line('observations', false, NO_OBSERVATIONS)];
  if (!run) return [line('observations', false, `${NO_OBSERVATIONS}. For a run from CI, use \`prodproof import\``)];
  const lines = await Promise.all([
    attempt('policy', () => strictPolicyLine(own, run, standard)),
    observationsLine(own, run),
    attempt('retry', () => retryLine(record, own, run, demands.out)),
    checkoutLines(own, demands, standard),
    deployedLines(own, demands),
    attempt('checks', () => checksLines(run, demands.out)),
  ]);
  return lines.flat();
}
