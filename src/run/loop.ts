// The one loop: read the sources side by side, fold what they report, and stop when the verdict is final.
// It does no I/O and has no clock of its own, so the tests run it on simulated time.
import { decideOn, type Verdict } from '../core/decide.js';
import { absorb } from '../core/facts/absorb.js';
import { type Facts, noFacts } from '../core/facts/state.js';
import type { Observation } from '../core/observations.js';
import { deadlineOf, type Policy } from '../core/policy.js';
import { intervalFor, type View, viewOf, wantedReads } from '../core/view.js';
import type { Source } from '../kit/source.js';
import type { Clock } from './poller.js';
import { Poller } from './poller.js';

/** Observations that arrive together are judged once, which is most of what a large fleet saves. */
const GATHER_MS = 10;
/** Where a verdict is much work, as with thousands of endpoints, the next waits this many times as long as it took. */
const REST_AFTER_VERDICT = 4;
const HEARTBEAT_MS = 250;
/** A longer silence between two heartbeats, or one longer than the interval, is a pause. */
const SHORTEST_PAUSE_MS = 1000;

type Polled = Pick<Source, 'role' | 'pace' | 'overlap'>;

export interface LoopOptions<Kind extends Polled> {
  policy: Policy;
  sources: Kind[];
  intervalMs: number;
  /** What is known already, of a run that is taken up. */
  facts?: Facts;
  clock: Clock;
  /** Calls `done` later: with null if there was nothing to look at, and with the time until which the source wants a rest. */
  read(source: Kind, view: View, notBefore: number, done: (seen: Observation | null, retryAt?: number) => void): void;
  onObservation(seen: Observation): void;
  /** The last one that it gets is final. */
  onVerdict(verdict: Verdict): void;
}

export class Loop<Kind extends Polled> {
  #options: LoopOptions<Kind>;
  #facts: Facts;
  #pollers: Poller[];
  #awakeAt: number;
  #cancelJudging: (() => void) | undefined;
  #cancelHeartbeat: (() => void) | undefined;
  #gatherMs = GATHER_MS;
  #stopped = false;

  constructor(options: LoopOptions<Kind>) {
    const { policy, sources, intervalMs, clock } = options;
    this.#options = options;
    this.#facts = options.facts ?? noFacts();
    this.#awakeAt = clock.now();
    this.#pollers = sources.map(
      (source) =>
        new Poller(source, {
          intervalMs: () => intervalFor(policy, this.#facts, source.role, intervalMs, clock.now()),
          clock,
          wanted: () => wantedReads(policy, this.#facts, source.role),
          read: (notBefore, done) =>
            options.read(source, viewOf(policy, this.#facts, clock.now()), notBefore, (seen, retryAt) => {
              if (seen) this.take(seen);
              done(retryAt);
            }),
        }),
    );
  }

  start(): void {
    this.#judge();
    this.#heartbeat();
  }

  take(seen: Observation): void {
    if (this.#stopped) return;
    this.#noticePause();
    this.#record(seen);
    this.#cancelJudging ??= this.#options.clock.after(this.#gatherMs, () => this.#judge());
  }

  stop(): void {
    this.#stopped = true;
    this.#cancelJudging?.();
    this.#cancelHeartbeat?.();
    for (const poller of this.#pollers) poller.stop();
  }

  #record(seen: Observation): void {
    this.#options.onObservation(seen);
    absorb(this.#options.policy, this.#facts, seen);
  }

  #noticePause(): void {
    const [began, at] = [this.#awakeAt, this.#options.clock.now()];
    this.#awakeAt = at;
    if (at - began > Math.max(SHORTEST_PAUSE_MS, this.#options.intervalMs))
      this.#record({ source: 'run', kind: 'pause', began, at });
  }

  #heartbeat(): void {
    if (this.#stopped) return;
    const { policy, clock } = this.#options;
    this.#noticePause();
    const left = deadlineOf(policy) - clock.now();
    if (left <= 0) this.#judge();
    else this.#cancelHeartbeat = clock.after(Math.min(HEARTBEAT_MS, left), () => this.#heartbeat());
  }

  #judge(): void {
    const { policy, clock, onVerdict } = this.#options;
    this.#cancelJudging?.();
    this.#cancelJudging = undefined;
    this.#noticePause();
    const verdict = decideOn(policy, this.#facts, clock.now());
    const restMs = Math.min(REST_AFTER_VERDICT * (clock.now() - verdict.at), this.#options.intervalMs / 4);
    this.#gatherMs = Math.max(GATHER_MS, restMs);
    if (verdict.final) this.stop();
    onVerdict(verdict);
    for (const poller of this.#pollers) poller.plan();
  }
}
