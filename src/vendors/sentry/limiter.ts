// One queue for an organization's requests to one endpoint. It follows the rate-limit headers and the 429s.
import { duration } from '../../core/words.js';
import { retryAtOf } from '../../kit/net/answers.js';
import type { Answer } from '../../kit/net/request.js';
import { Gap } from '../../kit/source.js';

const USUAL_CONCURRENCY = 12;
const FIRST_BACK_OFF_MS = 250;
const LONGEST_BACK_OFF_MS = 30_000;
/** A longer pause is reported as a gap, so that the progress line and the record say why nothing is read. */
const LONGEST_SILENT_WAIT_MS = 5000;

export const rateLimited = (retryAt: number): Gap =>
  new Gap('unreachable', `rate limited (HTTP 429) for another ${duration(retryAt - Date.now())}`, {
    retryAt,
    next: "Raise `interval`, or verify the organization's services in one process, which shares its queries.",
  });

export class Limiter {
  #queue: { start(): void; refuse(gap: Gap): void }[] = [];
  #running = 0;
  /** One request goes first, to learn the limits. */
  #concurrency = 1;
  #allowance = { remaining: Infinity, resetAt: 0 };
  #pausedUntil = 0;
  #strikes = 0;
  #timer: NodeJS.Timeout | undefined;

  get pausedUntil(): number {
    const { remaining, resetAt } = this.#allowance;
    return Math.max(this.#pausedUntil, remaining <= 0 ? resetAt : 0);
  }

  async run(send: () => Promise<Answer>): Promise<Answer> {
    await new Promise<void>((start, refuse) => {
      this.#queue.push({ start, refuse });
      this.#pump();
    });
    try {
      const answer = await send();
      this.#learn(answer);
      return answer;
    } finally {
      this.#running -= 1;
      this.#pump();
    }
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const { refuse } of this.#queue.splice(0)) refuse(new Gap('unreachable', 'the run ended before it was asked'));
  }

  #pump(): void {
    clearTimeout(this.#timer);
    while (this.#queue.length > 0 && this.#running < this.#concurrency) {
      const waitMs = this.pausedUntil - Date.now();
      if (waitMs > LONGEST_SILENT_WAIT_MS) {
        for (const { refuse } of this.#queue.splice(0)) refuse(rateLimited(this.pausedUntil));
      } else if (waitMs > 0) {
        this.#timer = setTimeout(() => this.#pump(), waitMs);
        return;
      } else {
        this.#running += 1;
        this.#allowance.remaining -= 1;
        this.#queue.shift()?.start();
      }
    }
  }

  #learn(answer: Answer): void {
    const now = Date.now();
    const limit = (name: string): number => Number.parseFloat(answer.header(`x-sentry-rate-limit-${name}`) ?? '');
    const [remaining, resetAt] = [limit('remaining') - (this.#running - 1), limit('reset') * 1000];
    this.#concurrency = Math.max(
      1,
      Math.min(USUAL_CONCURRENCY, limit('concurrentlimit') || Infinity, limit('limit') || Infinity),
    );
    // Answers come out of order, so the lowest count of a window that is still open rules.
    const current = this.#allowance;
    if (resetAt > now && (current.resetAt <= now ? !Number.isNaN(remaining) : remaining < current.remaining))
      this.#allowance = { remaining, resetAt };
    if (answer.status !== 429) {
      this.#strikes = 0;
    } else {
      if (now >= this.#pausedUntil) this.#strikes += 1;
      const backOff = now + Math.min(LONGEST_BACK_OFF_MS, FIRST_BACK_OFF_MS * 2 ** (this.#strikes - 1));
      const asked = retryAtOf(answer) ?? (limit('remaining') > 0 ? 0 : resetAt);
      this.#pausedUntil = Math.max(this.#pausedUntil, asked > now ? asked : backOff);
    }
  }
}
