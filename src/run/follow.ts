// Follows a run from outside its process: is it done, under way or abandoned?
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import type { ProofDocument } from '../core/document.js';
import { jsonOf } from '../kit/json.js';
import { UsageError } from '../kit/usage-error.js';
import { PROGRESS } from '../store/layout.js';
import { entryOfRun, newestEntry } from '../store/ledger.js';
import { readDocument } from '../store/stored-run.js';
import { runsUnderWay, type UnderWay } from '../store/under-way.js';
import { startInBackground } from './background.js';
import type { Progress } from './options.js';

const LOOK_EVERY_MS = 250;

const progressSchema = z.object({
  phase: z.enum(['start-up', 'observation', 'settling']),
  waitingFor: z.array(z.string()),
  forecast: z.array(z.string()).optional(),
});

export type RunState = { run: string; document: ProofDocument; file: string } | (UnderWay & { progress: Progress });

export function progressOf(out: string, { run, ticket }: UnderWay): Progress {
  const known = { service: ticket.service, elapsedMs: Date.now() - ticket.startedAt };
  try {
    return { ...known, ...progressSchema.parse(jsonOf(readFileSync(join(out, run, PROGRESS), 'utf8'))) };
  } catch {
    return { ...known, phase: 'start-up', waitingFor: [] };
  }
}

/** `name` is a run's id, or its end. */
export async function stateOf(out: string, name: string): Promise<RunState> {
  // A claim that is being renamed can be missing from one listing of the folder.
  for (let tries = 0; tries < 2; tries += 1) {
    const underWay = runsUnderWay(out, name).at(-1);
    if (underWay) return { ...underWay, progress: progressOf(out, underWay) };
    const entry =
      (await entryOfRun(out, name)) ??
      (await newestEntry(out, { hint: JSON.stringify(name).slice(1), keep: ({ run }) => run.endsWith(name) }));
    const file = entry && join(out, entry.document);
    if (entry && file && !existsSync(file))
      throw new UsageError(`${entry.run} was ${entry.outcome}, but its document is missing`);
    if (entry && file) return { run: entry.run, file, document: await readDocument(file) };
  }
  throw new UsageError(`there is no run "${name}" in ${out}. \`prodproof history\` lists them`);
}

/** Resolves once a new process has the run, or has closed it. */
export const takeUpInBackground = (out: string, run: string): Promise<unknown> =>
  startInBackground(['take-up', run, '--out', out]);

export interface Following {
  /** Give up waiting at this time. The run goes on. */
  until: number;
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
  onTakeUp?(run: string): void;
}

/** Waits for a run's verdict, and has a new process take the run up if its own has ended. */
export async function follow(
  out: string,
  name: string,
  { until, signal, onProgress, onTakeUp }: Following,
): Promise<RunState> {
  for (let wasTakenUp = false; ; ) {
    const state = await stateOf(out, name);
    if ('document' in state) return state;
    const isLate = Date.now() >= until || signal?.aborted;
    if (state.isAbandoned && !(isLate && wasTakenUp)) {
      onTakeUp?.(state.run);
      await takeUpInBackground(out, state.run);
      wasTakenUp = true;
      continue;
    }
    onProgress?.(state.progress);
    if (isLate) return state;
    await new Promise((wake) => setTimeout(wake, Math.min(LOOK_EVERY_MS, until - Date.now())));
  }
}
