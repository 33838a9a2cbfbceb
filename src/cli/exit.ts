import type { Outcome } from '../core/document.js';

/** 1 is never an outcome: Node exits 1 on any crash, and that must not mean "roll back". */
export const EXIT = {
  verified: 0,
  broken: 1,
  refused: 1,
  usage: 2,
  unproven: 3,
  blocked: 4,
  failed: 5,
} as const satisfies Record<Outcome | 'broken' | 'refused' | 'usage', number>;

const SIGNALS = { SIGINT: 130, SIGTERM: 143 } as const;

/** Runs `work` with a signal that SIGINT and SIGTERM abort. `signalCode` is the exit code for the one that came. */
export async function interruptible<Value>(
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<{ value: Value; signalCode?: number }> {
  const stop = new AbortController();
  // Later signals are ignored too: npm passes on the one that the terminal has already sent, and the report must be written.
  for (const name of Object.keys(SIGNALS)) process.on(name, () => stop.abort(name));
  const value = await work(stop.signal);
  return { value, signalCode: SIGNALS[stop.signal.reason as keyof typeof SIGNALS] };
}
