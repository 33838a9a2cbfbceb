import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { duration, quote } from '../core/words.js';
import { UsageError } from '../kit/usage-error.js';
import { plain, safeJson } from '../report/plain.js';
import { ProgressLine } from '../report/progress.js';
import { paintFor } from '../report/style.js';
import { renderText } from '../report/text.js';
import { worstOf } from '../report/verdict.js';
import { follow, type RunState } from '../run/background.js';
import { AFTER_LOG } from '../store/layout.js';
import { newestEntry } from '../store/ledger.js';
import { defaultOut } from '../store/project.js';
import { runsUnderWay } from '../store/under-way.js';
import { durationFlag } from './configs.js';
import { EXIT } from './exit.js';

interface WaitFlags {
  timeout: string;
  out: string;
  json?: boolean;
}

async function defaultRuns(out: string): Promise<string[]> {
  const underWay = runsUnderWay(out).map(({ run }) => run);
  const newest = underWay.length === 0 && (await newestEntry(out));
  if (newest === undefined)
    throw new UsageError(`there is no run in ${out}. Start one with \`prodproof verify --detach\``);
  return newest ? [newest.run] : underWay;
}

function print(state: RunState, { out, json }: WaitFlags): void {
  const { stdout, stderr } = process;
  if ('document' in state) {
    const afterLog = join(out, state.run, AFTER_LOG);
    stderr.write(`\n${renderText(state.document, paintFor(stderr))}\n`);
    if (existsSync(afterLog))
      stderr.write(`${readFileSync(afterLog, 'utf8').trimEnd().split('\n').map(plain).join('\n')}\n`);
    stdout.write(`${json ? safeJson(state.document) : plain(state.file)}\n`);
    return;
  }
  const { run, ticket, progress } = state;
  const again = `prodproof wait ${run}${out === defaultOut() ? '' : ` --out ${quote(out)}`}`;
  const left = duration(Math.max(0, ticket.deadline - Date.now()));
  stderr.write(
    `${plain(`STILL RUNNING  ${ticket.release} has no verdict yet, and at most ${left} to go. Run again: ${again}`)}\n`,
  );
  if (json)
    stdout.write(
      `${safeJson({ id: run, outcome: 'running', phase: progress.phase, waiting_for: progress.waitingFor })}\n`,
    );
}

export async function waitCommand(names: string[], flags: WaitFlags): Promise<number> {
  const until = Date.now() + durationFlag('--timeout', flags.timeout);
  if (names.includes('')) throw new UsageError("the run's id is empty");
  const runs = names.length > 0 ? names.map((name) => basename(name)) : await defaultRuns(flags.out);
  const progress = new ProgressLine(process.stderr, runs.length);
  const onTakeUp = (run: string): unknown =>
    process.stderr.write(`${plain(`The process of ${run} has ended. Taking the run up.`)}\n`);
  const states = await Promise.all(
    runs.map(async (run) => {
      const state = await follow(flags.out, run, {
        until,
        onTakeUp,
        onProgress: (current) => progress.update(current),
      });
      progress.finish('document' in state ? state.document.service : state.ticket.service);
      print(state, flags);
      return state;
    }),
  );
  const documents = states.flatMap((state) => ('document' in state ? state.document : []));
  const worst = worstOf(documents);
  // A rollback must not wait for the other services.
  return documents.length < states.length && worst !== 'failed' ? EXIT.running : EXIT[worst];
}
