// Reads the baseline: the lines of the time before the window.
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE_MS } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { Gap, type Settings } from '../../kit/source.js';
import type { Past } from '../../kit/traffic/past.js';
import { monitorTest } from './agents.js';
import type { AccessLogConfig } from './config.js';
import { LogFile } from './file.js';
import { rotatedSince } from './follower.js';
import { limitTest } from './limits.js';
import type { Line } from './line.js';
import { lineMatcher } from './match.js';
import { isProbe, isTimed, outcomeOf } from './outcome.js';
import { logParser } from './parse.js';
import { moreAgentsOf } from './reader.js';
import { Services } from './services.js';

/** Lines are only roughly in order of time. */
export const DISORDER_MS = MINUTE_MS;
const CHOICE = { waitMs: 5000, stepMs: 100 };

export interface PastLogs {
  files: string[];
  config: AccessLogConfig;
  settings: Settings;
  signal: AbortSignal;
  /** The services whose lines the run counts. */
  counted(): string[];
}

/** Gives `take` each line that fits `match`, from about the start of `range` until its end, or until it returns false. */
async function eachLine(
  { files, config, settings, signal }: PastLogs,
  range: Range,
  take: (line: Line) => boolean,
): Promise<void> {
  const matches = lineMatcher(config.match);
  for (const log of files) {
    for (const path of [...(await rotatedSince(log, range.from)).map((one) => one.path), log]) {
      const [parser, file] = [logParser(config, settings.traffic), await LogFile.open(path)];
      let isDone = false;
      const sink = (text: string | null): void => {
        const line = text === null || isDone ? null : parser.parse(text);
        if (line && !('unparsed' in line) && matches(line)) isDone = line.at > range.until + DISORDER_MS || !take(line);
      };
      try {
        await file.seek(range.from - DISORDER_MS, parser.timeOf);
        await file.drain(sink, () => isDone || signal.aborted);
      } finally {
        await file.close();
      }
    }
  }
}

/** Null if the log turns out to hold several services, and `only` has not picked some. */
async function readInto(past: Past, logs: PastLogs, only?: string[]): Promise<Past | null> {
  const [isMonitor, mayBeLimit] = [monitorTest(moreAgentsOf(logs.config, logs.settings)), limitTest()];
  const services = Object.keys(logs.config.match).length === 0 ? new Services() : undefined;
  const needsChoice = (): boolean => !only && services?.areSeveral === true;
  await eachLine(logs, past.range, (line) => {
    const service = (line.backend ?? line.host ?? only) === undefined ? '' : services?.see(line, line.at, {});
    const isOurs = !only || only.includes(service ?? '');
    const outcome = isOurs && !mayBeLimit(line) && !isProbe(line) ? outcomeOf(line, isMonitor) : undefined;
    if (outcome) past.add(line.at, outcome, 1);
    if (outcome && isTimed(line, outcome)) past.timingsOf(line.at, outcome)?.add(line.durationMs);
    return !needsChoice();
  });
  return needsChoice() ? null : past;
}

export async function readPast(fresh: () => Past, logs: PastLogs): Promise<Past> {
  const whole = await readInto(fresh(), logs);
  if (whole) return whole;
  // The run tells which service is the one to verify by where its probes land.
  for (
    let waited = 0;
    logs.counted().length === 0 && waited < CHOICE.waitMs && !logs.signal.aborted;
    waited += CHOICE.stepMs
  )
    await sleep(CHOICE.stepMs);
  const picked = logs.counted().length > 0 && (await readInto(fresh(), logs, logs.counted()));
  if (picked) return picked;
  throw new Gap('partial', 'it holds several services', {
    next: "Set traffic.accessLog.match to this service's lines.",
  });
}
