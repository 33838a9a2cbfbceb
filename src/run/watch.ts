// The one loop: read the sources side by side, fold what they report, and stop when the verdict is final.
import { setMaxListeners } from 'node:events';
import { decideOn, type Verdict } from '../core/decide.js';
import { absorb } from '../core/facts/absorb.js';
import { noFacts } from '../core/facts/state.js';
import type { Observation } from '../core/observations.js';
import { deadlineOf, type Policy } from '../core/policy.js';
import { viewOf, wantedReads } from '../core/view.js';
import type { Secrets } from '../kit/secrets.js';
import { readOnce, type Source } from '../kit/source.js';
import { intake } from './intake.js';
import { Poller } from './poller.js';

const GATHER_MS = 10;

export interface Watch {
  policy: Policy;
  sources: Source[];
  intervalMs: number;
  secrets: Secrets;
  folder: string;
  signal?: AbortSignal;
  onObservation(seen: Observation): void;
  onVerdict(verdict: Verdict): void;
}

export function watch({
  policy,
  sources,
  intervalMs,
  secrets,
  folder,
  signal,
  onObservation,
  onVerdict,
}: Watch): Promise<Verdict> {
  return new Promise((resolve, reject) => {
    const facts = noFacts();
    const ended = new AbortController();
    setMaxListeners(0, ended.signal);
    let deadline: NodeJS.Timeout | undefined;
    let pending: NodeJS.Timeout | undefined;

    function end(settle: () => void): void {
      ended.abort();
      clearTimeout(deadline);
      clearTimeout(pending);
      signal?.removeEventListener('abort', interrupt);
      for (const poller of pollers) poller.stop();
      settle();
    }

    const crash = (error: unknown): void => end(() => reject(error));

    const guarded = (action: () => void): void => {
      try {
        if (!ended.signal.aborted) action();
      } catch (error) {
        crash(error);
      }
    };

    function judge(): void {
      pending = undefined;
      const verdict = decideOn(policy, facts, Date.now());
      onVerdict(verdict);
      if (verdict.final) end(() => resolve(verdict));
      for (const poller of pollers) poller.plan();
    }

    /** Observations that arrive together are judged once, which is most of what a large fleet saves. */
    function take(seen: Observation): void {
      onObservation(seen);
      absorb(policy, facts, seen);
      pending ??= setTimeout(() => guarded(judge), GATHER_MS);
    }

    function interrupt(): void {
      const detail = typeof signal?.reason === 'string' ? signal.reason : 'aborted';
      guarded(() => take(intake('run', { kind: 'interrupt', detail }, Date.now(), secrets)));
    }

    /** A timer can fire a moment before the clock says that it is due. */
    function awaitDeadline(): void {
      guarded(judge);
      if (!ended.signal.aborted) deadline = setTimeout(awaitDeadline, Math.max(1, deadlineOf(policy) - Date.now()));
    }

    const pollers = sources.map(
      (source) =>
        new Poller(source, intervalMs, {
          wanted: () => wantedReads(policy, facts, source.role),
          onError: crash,
          async read(notBefore) {
            const began = Date.now();
            const report = await readOnce(source, {
              policy,
              view: viewOf(facts),
              signal: ended.signal,
              notBefore,
              folder,
            });
            if (report) guarded(() => take(intake(source.id, report, began, secrets)));
            return report?.retryAt;
          },
        }),
    );
    signal?.addEventListener('abort', interrupt);
    if (signal?.aborted) interrupt();
    else awaitDeadline();
  });
}
