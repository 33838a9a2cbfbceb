// The stop hook. Most turns claim and deploy nothing, so nothing heavy is loaded before one of the two has been found.
import { isTree, jsonOf, type Tree } from '../../kit/json.js';
import type { Deploy } from './deploys.js';
import { mayDeploy } from './hints.js';
import { type Statement, statementOf } from './statement.js';
import type { ToolCall } from './tool-calls.js';
import type { Turn } from './transcript.js';
import { type HookFlags, workplaceOf } from './workplace.js';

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
    (await import('./cursor.js')).keepStatement(input, place.out, await read(String(input.text), true));
    return {};
  }
  const isCursor = ['stop', 'subagentStop'].includes(event);
  const kept = event === 'stop' ? (await import('./cursor.js')).takeStatement(input, place.out) : undefined;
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
