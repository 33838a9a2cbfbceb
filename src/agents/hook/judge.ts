// Holds a turn to the records. It blocks once: the hook cannot read every language, so a second try goes through, and is logged.
import { iso } from '../../core/words.js';
import { messageOf } from '../../kit/usage-error.js';
import { type HookEvent, logHookEvent } from '../../store/hook-log.js';
import { ASK_THE_USER, blockText, launchAdvice, type Objection } from './advice.js';
import type { Deploy } from './deploys.js';
import { objectionToDone } from './done.js';
import { objectionToProduction } from './evidence.js';
import type { Statement } from './statement.js';
import type { Turn } from './transcript.js';
import type { Workplace } from './workplace.js';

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
