// Runs the loop on real sources, in real time.
import { setMaxListeners } from 'node:events';
import type { Verdict } from '../core/decide.js';
import type { Facts } from '../core/facts/state.js';
import type { Observation, Sent } from '../core/observations.js';
import type { Policy } from '../core/policy.js';
import type { Secrets } from '../kit/secrets.js';
import { readOnce, type Source } from '../kit/source.js';
import { type Clock, systemClock } from './clock.js';
import { intake } from './intake.js';
import { Loop } from './loop.js';

export interface Watch {
  policy: Policy;
  sources: Source[];
  intervalMs: number;
  secrets: Secrets;
  folder: string;
  facts?: Facts;
  signal?: AbortSignal;
  /** Ends the watch with no verdict, so that another process can take the run up. */
  handBack?: AbortSignal;
  onObservation(seen: Observation): void;
  onVerdict(verdict: Verdict): void;
}

export function watch({ secrets, folder, signal, handBack, onVerdict, ...run }: Watch): Promise<Verdict | null> {
  return new Promise((resolve, reject) => {
    const ended = new AbortController();
    setMaxListeners(0, ended.signal);

    function end(): void {
      ended.abort();
      loop.stop();
      signal?.removeEventListener('abort', interrupt);
      handBack?.removeEventListener('abort', leave);
    }

    function leave(): void {
      end();
      resolve(null);
    }

    function crash(error: unknown): void {
      end();
      reject(error);
    }

    /** An error in a timer would otherwise end the process, and with it the other services' runs. */
    const guarded = (action: () => void) => (): void => {
      try {
        action();
      } catch (error) {
        crash(error);
      }
    };

    const clock: Clock = { ...systemClock, after: (ms, action) => systemClock.after(ms, guarded(action)) };
    const interrupt = guarded(() => {
      const detail = typeof signal?.reason === 'string' ? signal.reason : 'aborted';
      loop.take(intake('run', { kind: 'interrupt', detail }, clock.now(), secrets));
    });
    const loop = new Loop({
      ...run,
      clock,
      read(source, view, notBefore, done) {
        const began = clock.now();
        const onSent = (sent: Sent[]): void => loop.take(intake(source.id, { kind: 'sent', sent }, began, secrets));
        readOnce(source, { policy: run.policy, view, signal: ended.signal, notBefore, folder, onSent })
          .then((report) => done(report && intake(source.id, report, began, secrets), report?.retryAt))
          .catch(crash);
      },
      onVerdict(verdict) {
        onVerdict(verdict);
        if (!verdict.final) return;
        end();
        resolve(verdict);
      },
    });
    signal?.addEventListener('abort', interrupt);
    handBack?.addEventListener('abort', leave);
    if (handBack?.aborted) leave();
    else if (signal?.aborted) interrupt();
    else guarded(() => loop.start())();
  });
}
