// Holds a turn to the records. It blocks once: the hook cannot read every language, so a second try goes through, and is logged.

import { dirname, join } from 'node:path';
import { treeDigest } from '../../checks/git.js';
import { writtenChecks } from '../../config/checks-only.js';
import { parseConfigText } from '../../config/file.js';
import { checkEvidenceOf } from '../../core/evidence.js';
import { iso } from '../../core/words.js';
import { messageOf } from '../../kit/usage-error.js';
import { readChecksRecord } from '../../store/checks-record.js';
import { type HookEvent, logHookEvent } from '../../store/hook-log.js';
import type { Target } from '../gate/claim-subjects.js';
import { DEFAULT_MAX_AGE_MS, standardOf, strictDemands } from '../gate/demands.js';
import { entryFor, findRecord } from '../gate/find.js';
import { gate } from '../gate/gate.js';
import type { GateRecord } from '../gate/record.js';
import { type GateLine, type Ruling, rulingOf } from '../gate/ruling.js';
import { ASK_THE_USER, blockText, checkCommand, explain, launchAdvice, type Objection } from './advice.js';
import type { Deploy } from './deploys.js';
import type { Subjects } from './subjects.js';
import type { Turn } from './transcript.js';
import type { Workplace } from './workplace.js';

/** What an agent's final message says, as far as the hook cares. It holds none of the message's text. */
export interface Statement {
  /** What it says works in production. */
  claimed: Subjects | null;
  saysDone: boolean;
  admitsNoProof: boolean;
}

export interface Stop {
  statement: Statement;
  turn: Turn;
  deploy: Deploy | null;
  isSecondTry: boolean;
}

const warn = (error: unknown): void => void process.stderr.write(`prodproof hook: ${messageOf(error)}\n`);

/** A key, config or ledger that cannot be read must not let a claim pass. */
function cannotJudge(error: unknown): Objection {
  warn(error);
  return {
    why: 'the hook cannot read its key, the config or the records',
    next: ASK_THE_USER,
  };
}

/** The text to block with, or null to let the agent stop. */
export async function judge({ statement, turn, deploy, isSecondTry }: Stop, place: Workplace): Promise<string | null> {
  const { claimed, saysDone, admitsNoProof } = statement;
  const pending: [HookEvent['about'], Promise<Objection | null>][] = [];
  if (claimed || (deploy && !admitsNoProof)) {
    const subjects = claimed ?? { targets: [{}], routes: [] };
    pending.push([
      claimed ? 'claim' : 'deploy',
      objectionToProduction(subjects, turn, deploy, place).catch(cannotJudge),
    ]);
  }
  if (saysDone) pending.push(['done', objectionToDone(place).catch(cannotJudge)]);

  const texts: string[] = [];
  for (const [about, answer] of pending) {
    const objection = await answer;
    if (!objection) continue;
    const action = isSecondTry ? 'let_through' : 'blocked';
    const event = { at: iso(Date.now()), action, about, ...objection.target, reason: objection.why } as const;
    await logHookEvent(place.out, event).catch(warn);
    texts.push(blockText(about, objection));
  }
  return isSecondTry || texts.length === 0 ? null : texts.join('\n\n') + launchAdvice();
}

// Whether the ledger backs a claim about production, or a deploy to it. The strict gate decides.

/** `prodproof answer` keeps its run's time, and a person's answer always comes a turn after the question. */
const wasAnsweredIn = ({ start = Infinity }: Turn, record: GateRecord | undefined): boolean =>
  record?.own?.criteria.some((one) => Date.parse(checkEvidenceOf(one)?.answered_at ?? '') >= start) ?? false;

/** Of several services, any one may have a route. */
function sharingRoutes(ruling: Ruling, all: Ruling[]): Ruling {
  const routeOf = ({ detail }: GateLine): string | undefined =>
    detail?.code === 'claimed_route' ? detail.route : undefined;
  const lines = all.flatMap((one) => one.lines);
  const shown = new Set(lines.flatMap((line) => (line.mark === 'OK' && routeOf(line)) || []));
  return rulingOf(
    ruling.lines.filter((line) => !shown.has(routeOf(line) ?? '')),
    ruling.record,
  );
}

/** Null if each target has a record that the strict gate accepts. */
async function objectionToProduction(
  { targets, routes }: Subjects,
  turn: Turn,
  deploy: Deploy | null,
  place: Workplace,
): Promise<Objection | null> {
  const { out } = place;
  const now = Date.now();
  const strict = await strictDemands(place.folder, place.named);
  // The gate gets the claim in our words, since the message may also speak of staging, or of what does not work.
  const claim = `${routes.join(' and ') || 'it'} works in prod`;
  const demands = { now, claim, maxAgeMs: DEFAULT_MAX_AGE_MS, env: 'prod', out, ...place.allowed, ...strict };
  // A named release may have been verified earlier in the session. An unnamed one could be a newer deploy.
  const sinceOf = (isNamed: boolean): number | undefined =>
    deploy?.at ?? (isNamed ? turn.sessionStart : (turn.start ?? turn.sessionStart));
  const isDeployUnchecked = deploy !== null && deploy.at === undefined && !deploy.isFollowedUp;

  const judged = new Map<string, Ruling>();
  const rule = async (target: Target): Promise<Ruling | undefined> => {
    const isNamed = target.release !== undefined;
    const entry = await entryFor(out, target, Math.max(sinceOf(isNamed) ?? 0, now - DEFAULT_MAX_AGE_MS));
    if (!entry || isDeployUnchecked) return undefined;
    if (judged.has(entry.run)) return judged.get(entry.run);
    const finding = findRecord({ record: join(out, entry.document), out });
    const since = sinceOf(isNamed || wasAnsweredIn(turn, await finding.catch(() => undefined)));
    judged.set(entry.run, await gate(finding, { ...demands, since, release: isNamed ? entry.release : undefined }));
    return judged.get(entry.run);
  };

  const claimToVerify = routes.length > 0 ? claim : undefined;
  // Releases come first among the targets, so a service whose release is named as well shares that ruling.
  const rulings: Ruling[] = [];
  for (const target of targets) {
    const ruling = await rule(target);
    if (!ruling) return explain(undefined, target, place, claimToVerify);
    rulings.push(ruling);
  }
  const shared = rulings.map((one) => sharingRoutes(one, [...judged.values()]));
  const refused = shared.findIndex(({ accepted }) => !accepted);
  return refused < 0 ? null : explain(shared[refused], targets[refused] ?? {}, place, claimToVerify);
}

// Whether a record of `prodproof check` backs "done, all tests pass".

/** Tools and dependencies change outside the working tree, so a record does not last for ever. */
const MAX_AGE_MS = 24 * 3_600_000;

/** Null if the claim is backed, or the project has no checks to hold it to. */
async function objectionToDone(place: Workplace): Promise<Objection | null> {
  const { config } = await standardOf(place.folder, place.named.config);
  const wanted = config && writtenChecks(parseConfigText(config.text, config.file)).filter(({ mustPass }) => mustPass);
  if (!config || !wanted?.length) return null;
  const folder = dirname(config.file);
  const record = await readChecksRecord(place.out, folder);
  const run = `\`${checkCommand(place)}\`.`;
  if (!record || !(Date.now() - Date.parse(record.ran_at) <= MAX_AGE_MS))
    return { why: "the project's checks have no fresh record", next: `Run ${run}` };
  if (record.result === 'changed' || record.tree_sha256 !== (await treeDigest(folder, place.out)))
    return { why: 'files have changed since the checks ran', next: `Run ${run}` };
  if (record.result !== 'pass') return { why: 'the checks did not pass', next: `Fix what they found, and run ${run}` };
  if (!wanted.every(({ sha256 }) => record.checks.some((ran) => ran.sha256 === sha256 && ran.result === 'pass')))
    return { why: 'the checks that ran are not those of the committed config', next: `Restore them, and run ${run}` };
  return null;
}
