// How far a log's clock is off, and up to which time its lines show it to be complete.
import { HOUR_MS, SECOND_MS } from '../../core/numbers.js';
import { duration } from '../../core/words.js';
import { CACHE_BUSTER, sentAtOf } from '../../kit/own-requests.js';
import type { Line } from './line.js';

/** A smaller difference is not corrected. A slow probe looks like a clock that is ahead, so that takes more. */
const LEAST_OFFSET_MS = { behind: 2 * SECOND_MS, ahead: 30 * SECOND_MS };
const PROBES_KEPT = 8;
/** A probe that follows the last one by this much longer than the interval is the first of another run. */
const BETWEEN_RUNS_MS = 10 * SECOND_MS;
const SLACK_MS = 3 * SECOND_MS;

/** When a line appeared in the file. `writtenAfter` is 0 if that is not known. */
export interface Appearance {
  writtenAfter: number;
  readAt: number;
}

/** A stamp in whole seconds can be up to a second early. */
const latestOf = (stamp: number): number => (stamp % SECOND_MS === 0 ? stamp + SECOND_MS : stamp);

/** The verifier knows when it sent its probes, so their lines tell a clock that is behind from a log that comes late. */
export class LogClock {
  /** What to add to a stamp. It errs towards dating a line too early, which shows the log to be less current. */
  offsetMs = 0;
  #startedAt: number;
  #intervalMs: number;
  #offsets: number[] = [];
  /** The stamps of the first and the last of the latest unbroken series of probes. */
  #series = { first: -Infinity, last: -Infinity };
  /** It is worded once, since the estimate moves a little with each probe. */
  #note: string | undefined;

  constructor(startedAt: number, intervalMs: number) {
    this.#startedAt = startedAt;
    this.#intervalMs = intervalMs;
  }

  addProbe({ at, target }: Line, appeared: Appearance): void {
    const sentAt = sentAtOf(target);
    if (sentAt === undefined) {
      if (this.#offsets.length === 0 && !target.includes(CACHE_BUSTER)) this.#addUndatedProbe(at, appeared);
      return;
    }
    this.#offsets = [...this.#offsets.slice(1 - PROBES_KEPT), sentAt - latestOf(at)];
    const offset = Math.max(...this.#offsets);
    this.offsetMs = offset > LEAST_OFFSET_MS.behind || offset < -LEAST_OFFSET_MS.ahead ? offset : 0;
  }

  /**
   * Without its query, a probe does not say when it was sent. The first of a series is taken for this run's first, if
   * the later ones then appear on time. Those of an earlier run, in a log that comes late, do not.
   */
  #addUndatedProbe(at: number, { writtenAfter, readAt }: Appearance): void {
    const series = this.#series;
    const isFirst = at - series.last > this.#intervalMs + BETWEEN_RUNS_MS;
    if (isFirst) series.first = at;
    series.last = at;
    if (isFirst || writtenAfter === 0 || this.offsetMs !== 0) return;
    const offset = this.#startedAt - latestOf(series.first);
    const isOnTime = at + offset >= writtenAfter - SLACK_MS && at + offset <= readAt;
    if (isOnTime && offset > LEAST_OFFSET_MS.behind) this.offsetMs = offset;
  }

  notes(path: string): string[] {
    if (this.offsetMs !== 0)
      this.#note ??= `The probes show the clock of ${path} to be about ${duration(Math.abs(this.offsetMs))} ${this.offsetMs > 0 ? 'behind' : 'ahead'}, so its times were corrected`;
    return this.#note ? [this.#note] : [];
  }
}

const RECENT_LINES = 64;
/** One late line is a long request that is stamped with its start. So many in a row have waited in a buffer. */
const LINES_OF_A_BUFFER = 8;
const LATE_MS = 2 * SECOND_MS;
/** A log whose own pace would have brought no more lines than this may simply have had no requests. */
const FEW_LINES = 3;
const PACE_MS = HOUR_MS;

/** A copy can stop and a buffer can hold lines back, so only a later line shows that none before it is missing. */
export class Progress {
  #newest = -Infinity;
  /** Each worker of nginx has a buffer of its own. Lines have come this long after later ones. */
  #heldMs = 0;
  #mostHeldMs: number;
  #late = { lines: 0, ms: 0 };
  #recent = new Float64Array(RECENT_LINES).fill(-Infinity);
  #lines = 0;

  constructor(mostHeldMs: number) {
    this.#mostHeldMs = mostHeldMs;
  }

  /** Takes each line that has a time, whoever's it is. */
  add(at: number, durationMs: number, { writtenAfter }: Appearance): void {
    this.#recent[this.#lines++ % RECENT_LINES] = at;
    if (at > this.#newest) this.#newest = at;
    if (writtenAfter === 0) return;
    const [late, lateMs] = [this.#late, this.#newest - at - durationMs];
    if (lateMs < LATE_MS) late.lines = 0;
    else if (late.lines++ === 0) late.ms = lateMs;
    if (late.lines >= LINES_OF_A_BUFFER) this.#heldMs = Math.min(this.#mostHeldMs, Math.max(this.#heldMs, late.ms));
  }

  /** The log is shown to have every request from before this time. */
  get shownUntil(): number {
    return this.#newest - this.#heldMs;
  }

  /** Whether the silence since the last line is what the log's pace in the last hour would lead one to expect. */
  isIdle(now: number): boolean {
    const times = this.#recent.filter((at) => at > now - PACE_MS);
    return times.length <= FEW_LINES || times.length * (now - this.#newest) <= FEW_LINES * (now - Math.min(...times));
  }
}
