// The stop hook. Most messages claim nothing, so nothing heavy is loaded before a claim has been found.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isTree, jsonOf, type Tree } from '../../kit/json.js';
import { DEFAULT_OUT } from '../../store/layout.js';
import { type Claim, findClaim } from './claims.js';

/** Cursor counts the follow-ups of a whole conversation, and has no flag for "this turn was already continued". */
const MOST_CURSOR_FOLLOW_UPS = 3;

export interface HookFlags {
  out?: string;
  allowLoopback?: boolean;
}

/** The agent may have changed folder since it ran verify. */
function outOf(input: Tree, { out = DEFAULT_OUT }: HookFlags): string {
  const roots = [
    input.cwd,
    process.env.CLAUDE_PROJECT_DIR,
    ...(Array.isArray(input.workspace_roots) ? input.workspace_roots : []),
    '.',
  ];
  const folders = roots.filter((root) => typeof root === 'string').map((root) => resolve(root, out));
  return folders.find((folder) => existsSync(folder)) ?? folders[0] ?? out;
}

/** Cursor's stop event has no text, so the claim waits in a file from the event that has. */
function cursorClaim(input: Tree, out: string): Claim | null {
  const file = join(
    out,
    'claims',
    `${String(input.conversation_id)
      .replace(/[^\w-]/g, '_')
      .slice(0, 100)}.json`,
  );
  const saved =
    input.hook_event_name === 'stop' && existsSync(file) ? (jsonOf(readFileSync(file, 'utf8')) as Claim) : null;
  rmSync(file, { force: true });
  const claim = input.hook_event_name === 'stop' ? null : findClaim(String(input.text));
  if (claim) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, JSON.stringify(claim));
  }
  return saved;
}

/** What to print for an agent's event. */
export async function answerHook(text: string, flags: HookFlags): Promise<object> {
  const input = jsonOf(text);
  if (!isTree(input) || input.stop_hook_active === true) return {};
  const event = String(input.hook_event_name);
  const isCursor = ['afterAgentResponse', 'stop', 'subagentStop'].includes(event);
  const transcript = async (): Promise<import('./transcript.js').Transcript> =>
    (await import('./transcript.js')).readTranscript(input.agent_transcript_path ?? input.transcript_path);
  const given = [input.last_assistant_message, input.prompt_response, input.summary].find(
    (value) => typeof value === 'string',
  );
  const claim =
    isCursor && given === undefined
      ? cursorClaim(input, outOf(input, flags))
      : findClaim(given ?? (await transcript()).lastMessage ?? '');
  if (
    !claim ||
    (isCursor && ((input.status ?? 'completed') !== 'completed' || Number(input.loop_count) >= MOST_CURSOR_FOLLOW_UPS))
  )
    return {};

  const { objection } = await import('./evidence.js');
  const reason = await objection(claim, await transcript(), {
    out: outOf(input, flags),
    outFlag: flags.out,
    allowLoopback: flags.allowLoopback ?? false,
  });
  if (reason === null) return {};
  return isCursor ? { followup_message: reason } : { decision: 'block', reason };
}
