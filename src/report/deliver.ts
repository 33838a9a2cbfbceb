// Sends something about a finished run elsewhere.
import type { Loaded } from '../config/load.js';
import { agentFor } from '../kit/net/agents.js';
import { refusal } from '../kit/net/answers.js';
import { exchange } from '../kit/net/request.js';
import { Shared } from '../kit/shared.js';
import { Gap } from '../kit/source.js';
import { MB } from '../kit/text-input.js';
import { setupOf } from '../run/sources.js';

const TIMEOUT_MS = 5000;

/** Resolves to what went wrong, or to null. */
export async function deliver(
  loaded: Loaded,
  request: { url: URL; method: string; headers: Record<string, string>; body: string },
): Promise<string | null> {
  const shared = new Shared();
  try {
    const dispatcher = agentFor(setupOf(loaded, shared), undefined);
    const answer = await exchange({
      ...request,
      dispatcher,
      signal: shared.signal,
      timeoutMs: TIMEOUT_MS,
      limitBytes: MB,
      truncate: true,
    });
    return answer.status >= 200 && answer.status < 300 ? null : loaded.secrets.hide(refusal(answer, '').message);
  } catch (error) {
    if (error instanceof Gap) return loaded.secrets.hide(error.message);
    throw error;
  } finally {
    await shared.close();
  }
}
