// When one source is read: at each interval, at once when the verdict waits for it, and never while it asks for a pause.
import type { Source } from '../kit/source.js';

export interface Clock {
  now(): number;
  /** Calls `action` after `ms`, unless the function that it returns is called first. */
  after(ms: number, action: () => void): () => void;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, action) {
    const timer = setTimeout(action, Math.min(ms, LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** An answer that another service got within this share of an interval is as good as a new one. */
const SHARED_FRESHNESS = 0.9;

export interface PollSchedule {
  intervalMs(): number;
  clock: Clock;
  /** The times at or after which the verdict wants a read. */
  wanted(): (number | null)[];
  /** Reads the source, then calls `done`, with the time before which it must not be read again if it was asked to slow down. */
  read(notBefore: number, done: (retryAt?: number) => void): void;
}

export class Poller {
  #schedule: PollSchedule;
  #pace: number;
  #overlap: number;
  #inFlight = 0;
  #lastBegan = -Infinity;
  #servedUpTo = -Infinity;
  #pausedUntil = 0;
  #timer: { at: number; cancel(): void } | undefined;
  #stopped = false;

  constructor(source: Pick<Source, 'pace' | 'overlap'>, schedule: PollSchedule) {
    this.#schedule = schedule;
    this.#pace = source.pace ?? 1;
    this.#overlap = source.overlap ?? 1;
  }

  get #intervalMs(): number {
    return this.#schedule.intervalMs() / this.#pace;
  }

  /** Call whenever the facts have changed. */
  plan(): void {
    if (this.#stopped) return;
    const { clock } = this.#schedule;
    const wanted = this.#schedule.wanted().filter((at): at is number => at !== null && at > this.#servedUpTo);
    const regular = this.#inFlight < this.#overlap ? this.#lastBegan + this.#intervalMs : Infinity;
    const urgent = this.#inFlight === 0 || this.#overlap > 1 ? Math.min(...wanted) : Infinity;
    const [at, now] = [Math.max(this.#pausedUntil, Math.min(regular, urgent)), clock.now()];
    if (at > now && at === this.#timer?.at) return;
    this.#timer?.cancel();
    this.#timer = undefined;
    if (at <= now) this.#read(now, wanted);
    else if (at < Infinity) this.#timer = { at, cancel: clock.after(at - now, () => this.#wake()) };
  }

  stop(): void {
    this.#stopped = true;
    this.#timer?.cancel();
  }

  #wake(): void {
    this.#timer = undefined;
    this.plan();
  }

  #read(now: number, wanted: number[]): void {
    this.#servedUpTo = Math.max(this.#servedUpTo, ...wanted.filter((at) => at <= now));
    const notBefore = Math.max(this.#servedUpTo, this.#lastBegan + 1, now - this.#intervalMs * SHARED_FRESHNESS);
    this.#lastBegan = now;
    this.#inFlight += 1;
    this.#schedule.read(Math.min(now, notBefore), (retryAt = 0) => {
      this.#inFlight -= 1;
      this.#pausedUntil = Math.max(this.#pausedUntil, retryAt);
      this.plan();
    });
    this.plan();
  }
}
