// Flagger's webhooks. It reads only the status: 200 is a yes, and 409 holds the canary where it is.
import type { IncomingMessage } from 'node:http';
import { z } from 'zod';
import type { Outcome } from '../core/document.js';
import { isTree } from '../kit/json.js';
import { checked, jsonReply, Refusal, type Reply, readJsonBody } from './http.js';
import { requireToken } from './token.js';
import type { Verifications } from './verifications.js';

const NO = 409;

const payloadSchema = z.object({
  phase: z.string().optional(),
  checksum: z.string().optional(),
  metadata: z.object({ service: z.string(), release: z.string(), key: z.string().optional() }),
});

/** `yesWhen` is the outcome for which this hook says yes. */
export async function answerFlagger(
  request: IncomingMessage,
  yesWhen: Outcome,
  { token, verifications }: { token: string; verifications: Verifications },
): Promise<Reply> {
  const body = await readJsonBody(request);
  requireToken(token, request, isTree(body) && isTree(body.metadata) && body.metadata.token);
  const { phase, checksum, metadata } = checked(payloadSchema, body);
  const wanted = { ...metadata, key: [checksum, metadata.key].filter(Boolean).join(' ') };
  try {
    // While it waits for confirm-rollout, Flagger has not deployed the release, and a run would only time out.
    const found = await (phase === 'Waiting' ? verifications.find(wanted) : verifications.findOrStart(wanted));
    if (!found) throw new Refusal(NO, 'the rollout has not begun');
    return jsonReply({ id: found.id, outcome: found.outcome }, found.outcome === yesWhen ? 200 : NO);
  } catch (error) {
    // Flagger's client would repeat a 429, and then report its own message in place of ours.
    throw error instanceof Refusal && error.status === 429 ? new Refusal(NO, error.message) : error;
  }
}
