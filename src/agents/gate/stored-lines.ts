// The lines that need more than the record: the ledger, the observations and the signature.
import type { KeyObject } from 'node:crypto';
import { decideOn } from '../../core/decide.js';
import { fallsShort, witnessesOf } from '../../core/document.js';
import { canonicalEnv } from '../../core/environments.js';
import { servingSince } from '../../core/facts/deployment.js';
import { SECOND_MS } from '../../core/numbers.js';
import { iso, list, plural } from '../../core/words.js';
import { signatureProblem } from '../../store/attestation.js';
import { readFalsified } from '../../store/checks-record.js';
import { entryOfRun, failuresOf, hintOf, newestEntry, standingEntry, unrecordedAt } from '../../store/ledger.js';
import { isOfOtherRelease } from '../../store/observation-log.js';
import { claimLines } from './claim-lines.js';
import { subjectsIn } from './claim-subjects.js';
import type { Demands, Standard } from './demands.js';
import { policyLine, strictPolicyLine } from './policy-line.js';
import { type GateRecord, ledgersOf, type Observed, type OwnRecord, observedBy } from './record.js';
import { attempt, type GateLine, line } from './ruling.js';

async function latestLine(record: GateRecord, own: OwnRecord, out: string): Promise<GateLine> {
  const env = canonicalEnv(own.env);
  const hint = hintOf('service', own.service);
  for (const folder of ledgersOf(record, out)) {
    const unrecorded = await unrecordedAt(folder, own);
    if (unrecorded !== undefined && unrecorded >= Date.parse(own.ran_at))
      return line(
        'latest',
        false,
        `a run that ended at ${iso(unrecorded)} could not be written to the ledger. Is the disk full?`,
      );
    const newest = await standingEntry(folder, { hint, keep: (entry) => canonicalEnv(entry.env) === env });
    // By the ledger's own time where it lists this run, so that editing ran_at cannot move a record past a later one.
    const listed = own.run && newest && newest.run !== own.run && (await entryOfRun(folder, own.run));
    if (newest && (listed || (newest.run !== own.run && Date.parse(newest.ran_at) > Date.parse(own.ran_at)))) {
      return line(
        'latest',
        false,
        `a later run supersedes it: ${newest.release} was ${newest.outcome} at ${newest.ran_at}`,
      );
    }
  }
  return line('latest', true, `no later run of ${own.service} in ${own.env} is in the ledger`);
}

/** A verdict of another release is left to the line `rules`. */
function replayLines(run: Observed, own: OwnRecord): GateLine[] {
  const { release, service } = run.policy;
  if (release !== own.release || service !== own.service)
    return [line('replay', false, `its observations are of ${release} (${service})`)];
  if (isOfOtherRelease(run)) return [];
  const { outcome } = decideOn(run.policy, run.facts(), run.endedAt);
  return [line('replay', outcome === own.outcome, `its observations, judged again, give ${outcome}`)];
}

async function signatureLine(record: GateRecord, { criteria }: OwnRecord, key: KeyObject): Promise<GateLine> {
  const problem = await signatureProblem({ ...record, criteria }, key);
  const signed = record.file ? 'the record and its observations are' : 'the record is';
  return line('signature', problem === undefined, problem ?? `${signed} signed by this key`);
}

async function ownLines(
  record: GateRecord,
  own: OwnRecord,
  run: Observed | undefined,
  demands: Demands,
): Promise<GateLine[]> {
  const { out, key, policy } = demands;
  const lines = await Promise.all([
    attempt('route', () => claimLines(own, run, demands)),
    policy ? policyLine(own, run, policy) : [],
    attempt('latest', () => latestLine(record, own, out)),
    run ? replayLines(run, own) : [],
    key ? attempt('signature', () => signatureLine(record, own, key)) : [],
  ]);
  return lines.flat();
}

export async function storedLines(record: GateRecord, demands: Demands): Promise<GateLine[]> {
  const { own } = record;
  const { strict, advisory, out } = demands;
  let run: Observed | undefined;
  const unreadable = await attempt('replay', async () => {
    run = own && (await observedBy(record, own, out));
    return [];
  });
  const lines = [...(own ? await ownLines(record, own, run, demands) : []), ...unreadable];
  if (strict) return [...lines, ...(await strictLines(record, run, demands, strict))];
  const isRefused = (id: string): boolean => lines.some((one) => one.id === id && one.mark === 'FAIL');
  const notes = (advisory ? await strictLines(record, run, demands, advisory) : [])
    .filter(({ id, mark }) => mark === 'FAIL' && !isRefused(id))
    .map((one): GateLine => ({ ...one, mark: 'note', text: `--strict would refuse it: ${one.text}` }));
  return [...lines, ...notes];
}

// The lines that `--strict` adds. A bare gate prints those that fail as notes.

const NO_OBSERVATIONS = 'it has no observations, so its verdict cannot be checked';

function observationsLine(own: OwnRecord, run: Observed): GateLine {
  if (Date.parse(own.ran_at) > run.endedAt + SECOND_MS)
    return line('observations', false, `its observations end at ${iso(run.endedAt)}, before its ran_at`);
  const edited = (['env', 'commit', 'loopback'] as const).filter((key) => own[key] !== run.policy[key]);
  return edited.length > 0
    ? line('observations', false, `it differs from its observations in ${list(edited)}`)
    : line('observations', true, 'it has the observations that it was judged on');
}

function rulesLines(own: OwnRecord, run: Observed): GateLine[] {
  if (!isOfOtherRelease(run) || own.outcome !== 'verified') return [];
  const { outcome, findings } = decideOn(run.policy, run.facts(), run.endedAt);
  const then = `prodproof ${run.policy.version} verified it`;
  if (outcome === 'verified') return [line('rules', true, `${then}, and so do today's rules`)];
  const gaps = findings.filter((one) => one.required && fallsShort(one));
  const cause =
    gaps.find(({ status }) => status === 'fail') ?? gaps.find(({ reason }) => reason !== 'not_finished') ?? gaps[0];
  return [line('rules', false, `${then}, but by today's rules it is ${outcome} (${cause?.id}: ${cause?.summary})`)];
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
  const passed = criteria.flatMap(({ status, ...one }) => (status === 'pass' ? ({ ...one, status } as const) : []));
  const witnesses = witnessesOf(commit, release, passed);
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

async function strictLines(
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
    rulesLines(own, run),
    attempt('retry', () => retryLine(record, own, run, demands.out)),
    checkoutLines(own, demands, standard),
    deployedLines(own, demands),
    attempt('checks', () => checksLines(run, demands.out)),
  ]);
  return lines.flat();
}
