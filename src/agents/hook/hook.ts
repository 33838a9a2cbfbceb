// The stop hook. Most turns claim and deploy nothing, so nothing heavy is loaded before one of the two has been found.

import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isTree, jsonOf, type Tree } from '../../kit/json.js';
import type { Deploy } from './deploys.js';
import { mayClaim, mayDeploy } from './hints.js';
import type { Statement } from './judge.js';
import type { ToolCall, Turn } from './transcript.js';
import { type HookFlags, type Workplace, workplaceOf } from './workplace.js';

/** Cursor counts the follow-ups of a whole conversation, and has no flag for "this turn was already continued". */
const MOST_CURSOR_FOLLOW_UPS = 3;

const finalMessageOf = (input: Tree): string | undefined =>
  [input.last_assistant_message, input.prompt_response, input.summary].find((value) => typeof value === 'string');

const turnIn = async (path: unknown): Promise<Turn> =>
  (typeof path === 'string' && (await import('./transcript.js')).readTurn(path)) || { calls: [], wasBlocked: false };

const deployIn = async (calls: ToolCall[]): Promise<Deploy | null> =>
  calls.some(({ command }) => command && mayDeploy(command)) ? (await import('./deploys.js')).findDeploy(calls) : null;

/** What to print for an agent's event. */
export async function answerHook(text: string, flags: HookFlags): Promise<object> {
  const input = jsonOf(text);
  if (!isTree(input)) return {};
  const event = String(input.hook_event_name);
  const place = workplaceOf(input, flags);
  const read = (message: string, admission: boolean): Promise<Statement> =>
    statementOf(message, place, { done: flags.checks ?? false, admission });
  if (event === 'afterAgentResponse') {
    keepStatement(input, place.out, await read(String(input.text), true));
    return {};
  }
  const isCursor = ['stop', 'subagentStop'].includes(event);
  const kept = event === 'stop' ? takeStatement(input, place.out) : undefined;
  if (isCursor && (input.status ?? 'completed') !== 'completed') return {};

  // For a subagent, `transcript_path` is its parent's, and it does not answer for the parent's deploys.
  const isParents = /^subagent/i.test(event) && !input.agent_transcript_path;
  const turn = await turnIn(input.agent_transcript_path ?? input.transcript_path);
  const deploy = isParents ? null : await deployIn(turn.calls);
  const statement = kept ?? (await read(finalMessageOf(input) ?? turn.lastMessage ?? '', deploy !== null));
  const hasUnreportedDeploy = deploy !== null && !statement.admitsNoProof;
  if (!statement.claimed && !statement.saysDone && !hasUnreportedDeploy) return {};

  const isSecondTry =
    input.stop_hook_active === true ||
    (isCursor && (turn.wasBlocked || Number(input.loop_count) >= MOST_CURSOR_FOLLOW_UPS));
  const reason = await (await import('./judge.js')).judge({ statement, turn, deploy, isSecondTry }, place);
  if (reason === null) return {};
  return isCursor ? { followup_message: reason } : { decision: 'block', reason };
}

/** What is not asked for is not looked for, and reads false. */
export interface Asked {
  done: boolean;
  admission: boolean;
}

async function statementOf(message: string, place: Workplace, asked: Asked): Promise<Statement> {
  const hasPlace = mayClaim(message) && (await import('./places.js')).hasPlace(message);
  const claim = hasPlace ? (await import('./claims.js')).findClaim(message) : null;
  return {
    claimed: claim && (await (await import('./subjects.js')).readSubjects(claim, place)),
    saysDone: asked.done && (await import('./claims.js')).claimsDone(message),
    admitsNoProof: asked.admission && (await import('./admissions.js')).admitsNoProof(message),
  };
}

// Cursor's stop event has no text, so what a response said waits in a file from the event that has.

function fileOf({ conversation_id }: Tree, out: string): string {
  const name = String(conversation_id).replace(/[^\w-]/g, '_');
  return join(out, 'claims', `${name.slice(0, 100)}.json`);
}

/** Most responses claim nothing, and leave no file. */
function keepStatement(input: Tree, out: string, statement: Statement): void {
  const file = fileOf(input, out);
  rmSync(file, { force: true });
  if (!statement.claimed && !statement.saysDone && !(statement.admitsNoProof && existsSync(out))) return;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify(statement));
}

function takeStatement(input: Tree, out: string): Statement | undefined {
  const file = fileOf(input, out);
  const kept = existsSync(file) ? jsonOf(readFileSync(file, 'utf8')) : undefined;
  rmSync(file, { force: true });
  return isTree(kept) ? (kept as unknown as Statement) : undefined;
}
