// Why the gate refused, and what to do about it. The gate's own lines quote records, so they are not passed to an agent.
import { list } from '../../core/words.js';
import { newestEntry } from '../../store/ledger.js';
import { runsUnderWay } from '../../store/under-way.js';
import { nameIn, type Target } from '../gate/claim-subjects.js';
import type { Ruling } from '../gate/gate.js';
import { ASK_THE_USER, type Objection, questionAdvice, verifyAdvice, waitAdvice } from './advice.js';
import { isProductionRunOf } from './entries.js';
import type { Workplace } from './workplace.js';

const DO_NOT_RETRY =
  'Verifying the same deploy again will not help: report the failure, or deploy a fix and verify that.';
const allowedBy = (flag: string): string =>
  `Tell the user. If that is as they mean it, they can give the hook ${flag}.`;

/** By the id of the gate's line that failed, the gravest first. The default for `next` is to verify. */
const REFUSALS: [id: string, why: string, next?: string][] = [
  ['record', 'its record cannot be read'],
  ['time', 'its record is from before your present work, or over an hour old'],
  ['latest', 'a later run has superseded its record'],
  ['retry', 'an earlier run of this release failed, and nothing was deployed since', DO_NOT_RETRY],
  ['result', 'its newest run did not verify'],
  ['env', 'its record is not about production'],
  ['loopback', 'its record was probed only on loopback', allowedBy('--allow-loopback')],
  ['policy', 'its record was made under weaker settings than the committed config'],
  ['synthetic', 'its record rests on synthetic traffic', allowedBy('--allow-synthetic')],
  ['observations', "its record's observations are missing or do not fit it"],
  ['replay', 'its record does not match its observations'],
  ['signature', "its record is not signed with the hook's key"],
  ['checkout', 'its record is older than the last commit'],
  ['checks', 'its record rests on a check that cannot fail', 'Tell the user. `prodproof falsify` shows which check.'],
  ['route', 'its record shows no traffic or check on the route that you name'],
];

/** Only the keys are taken from the line, and none of their values. */
function weakerKeysIn(line: string): string {
  const keys = [...line.matchAll(/[:,] ([\w.[\]-]{1,60}) was /g)].map(([, key = '']) => key);
  return keys.length > 0 ? ` (${list(keys)})` : '';
}

/** A name that the ledger has never seen may be a dependency or a feature, so the agent is not told to verify it. */
async function isStranger({ release = '', service = nameIn(release) }: Target, out: string): Promise<boolean> {
  const hasRun = async (target: Target): Promise<boolean> =>
    (await newestEntry(out, { keep: (entry) => isProductionRunOf(entry, target) })) !== undefined;
  return service !== '' && (await hasRun({})) && !(await hasRun({ service }));
}

async function withoutRecord(target: Target, place: Workplace, claim?: string): Promise<Objection> {
  if (!(await isStranger(target, place.out)))
    return { target, why: 'there is no fresh record of it', next: verifyAdvice(place, target.release, claim) };
  const orElse = 'If it is only a part of a release, name that release in your message instead. If it is a service:';
  return {
    target,
    why: 'the records are all of other services',
    next: `${orElse} ${verifyAdvice(place, undefined, claim).replace(/^R/, 'r')}`,
  };
}

/** `ruling` is undefined where there is no record. `claim` is given where it names routes. */
export async function explain(
  ruling: Ruling | undefined,
  target: Target,
  place: Workplace,
  claim?: string,
): Promise<Objection> {
  const underWay = runsUnderWay(place.out).findLast(
    ({ ticket }) => isProductionRunOf(ticket, target) && ticket.deadline > Date.now(),
  );
  if (underWay) return { target, why: 'its run has no verdict yet', next: `Run ${waitAdvice(place, underWay.run)}` };
  if (!ruling) return withoutRecord(target, place, claim);

  const failed = new Map(ruling.lines.filter(({ mark }) => mark === 'FAIL').map(({ id, text }) => [id, text]));
  const own = failed.has('time') || failed.has('latest') ? undefined : ruling.record?.own;
  if (own?.question) return { target, why: 'its run is blocked until a person answers', next: questionAdvice(own) };
  if (own?.outcome === 'failed') return { target, why: 'its newest run FAILED', next: DO_NOT_RETRY };

  const verify = verifyAdvice(place, target.release, claim);
  const [id, why = '`prodproof gate --strict` refuses its record', next = verify] =
    REFUSALS.find(([one]) => failed.has(one)) ?? [];
  if (id === 'policy' && !/^(?:it was made|--since)/.test(failed.get(id) ?? ''))
    return { target, why: 'the committed config cannot be loaded', next: ASK_THE_USER };
  if (id === 'policy')
    return { target, why: why + weakerKeysIn(failed.get(id) ?? ''), next: `Undo any edit of the config. ${verify}` };
  if (id === 'result') return { target, why, next: `\`prodproof show\` says what is missing. ${verify}` };
  return { target, why, next };
}
