// The program's parts of `doctor` and `falsify`.
import { setTimeout as sleep } from 'node:timers/promises';
import { HOUR_MS, MINUTE_MS, SECOND_MS, sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { duration, plural } from '../../core/words.js';
import { type Diagnosis, failure, risk } from '../../kit/diagnosis.js';
import { loadSince, releaseLine } from '../../kit/events.js';
import { Gap } from '../../kit/source.js';
import type { ErrorProof, TrackerState } from '../../kit/vendor.js';
import { HISTORY_MS, noEvents, type Program, untilNow } from './program.js';

const TOPIC = 'tracker';
/** Besides `tracker.settle`, for the test event to be read back. */
const PATIENCE_MS = 3 * SECOND_MS;

const NO_TEST_EVENT: Diagnosis = {
  level: 'warn',
  topic: TOPIC,
  text: 'there is no test event, so a run cannot show that an error would arrive',
  next: 'Set tracker.command.send to a command that logs an error under the release $PRODPROOF_RELEASE.',
};

async function examine(program: Program, policy: Policy): Promise<TrackerState> {
  const { config, name } = program;
  const hourAgo = policy.startedAt - HOUR_MS;
  const recent = await program.ask(untilNow(hourAgo));
  const isQuiet = recent.rows.every(({ isError }) => isError);
  const from = isQuiet ? policy.startedAt - HISTORY_MS : hourAgo;
  const { rows, incomplete, lost } = isQuiet ? await program.ask(untilNow(from)) : recent;
  if (rows.length === 0) throw noEvents(from);
  await program.refuseEcho(untilNow(from));

  const events = sumOf(rows, ({ count }) => count);
  const lostCount = sumOf(Object.values(lost ?? {}), (count) => count);
  const text = `${name} reports ${plural(events, 'event')} in the last ${duration(policy.startedAt - from)}`;
  const lines: (Diagnosis | false)[] = [
    { level: 'ok', topic: TOPIC, text },
    incomplete !== undefined &&
      risk(TOPIC, `its answer is incomplete: ${incomplete}`, 'No run can pass on such an answer.'),
    lostCount > 0 && risk(TOPIC, `it reports ${plural(lostCount, 'lost record')}`, 'Fix the cause before the deploy.'),
    config.losses &&
      !lost &&
      failure(TOPIC, name, { detail: 'its answer has no `lost`', next: 'Add it, or remove tracker.command.losses.' }),
    releaseLine(policy, rows),
    !config.send && NO_TEST_EVENT,
  ];
  return { lines: lines.filter((line) => line !== false), load: loadSince(policy, hourAgo, rows) };
}

export const examineProgram = (program: Program, policy: Policy): Promise<TrackerState> =>
  examine(program, policy).catch((error) =>
    error instanceof Gap ? { lines: [failure(TOPIC, program.name, error.report)] } : Promise.reject(error),
  );

async function returnsTestEvent(program: Program): Promise<boolean> {
  const { tracker, interval } = program.setup.config;
  const sentAt = Date.now();
  const release = await program.sendTestEvent();
  for (;;) {
    const { testEvents } = await program.ask(untilNow(sentAt - MINUTE_MS));
    const back = testEvents.find((row) => row.release === release);
    if (back || Date.now() > sentAt + tracker.settle + PATIENCE_MS) return back?.isError ?? false;
    await sleep(program.config.interval ?? interval);
  }
}

export async function proveErrors(program: Program): Promise<ErrorProof> {
  const { rows } = await program.ask(untilNow(Date.now() - HISTORY_MS));
  const errors = sumOf(rows, ({ isError, count }) => (isError ? count : 0));
  if (errors > 0) return { isShown: true, text: `reports ${plural(errors, 'real error')} in the last day` };
  if (!program.config.send || !program.setup.config.tracker.canary)
    return {
      isShown: false,
      text: 'reports no error in the last day, so nothing shows that it can',
      next: 'Have the app log one error, or set tracker.command.send so that a test event can be logged. Then run again.',
    };
  if (await returnsTestEvent(program)) return { isShown: true, text: 'reports the test event as an error' };
  return {
    isShown: false,
    text: 'does not report the test event as an error',
    next: 'Check that `send` logs at level error, and that `run` reports every release and level.',
  };
}
