// The verifications that a client has started. One takes minutes, so no tool call waits for all of it. A run lives in its
// folder: when the client leaves it goes on in the background, and any later server answers for it.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Loaded } from '../../config/load.js';
import type { ProofDocument } from '../../core/document.js';
import { UsageError } from '../../kit/usage-error.js';
import { follow, takeUpInBackground } from '../../run/background.js';
import type { Progress } from '../../run/options.js';
import { closeExpired } from '../../run/take-up.js';
import { type Run, verifyAll } from '../../run/verify.js';
import { newestEntry } from '../../store/ledger.js';
import { isRunName, newRunName, TakenUp } from '../../store/run-folder.js';
import { runsUnderWay, type UnderWay } from '../../store/under-way.js';

const MOST_RUNNING = 4;
const MOST_KEPT = 100;

export interface Started {
  id: string;
  release: string;
  progress?: Progress;
  document?: ProofDocument;
  storageProblem?: string;
}

/** A run of this process. Its verdict is known even if the disk is full. */
interface Own extends Started {
  error?: unknown;
  ended: Promise<unknown>;
}

const isRunning = ({ document, error }: Own): boolean => !document && !error;
/** The command line's runs are left to `wait`, since they may run `after`. */
const isFromMcp = ({ ticket }: UnderWay): boolean => ticket.afterwards?.mcp === true;

export class Runs {
  #out: string;
  #own = new Map<string, Own>();
  #newest: string | undefined;
  #starting: Promise<unknown> = Promise.resolve();
  #handBack = new AbortController();

  constructor(out: string) {
    this.#out = out;
    setMaxListeners(0, this.#handBack.signal);
  }

  /** Resolves once polling has begun, so that a wrong config or folder is this call's error. */
  start(loaded: Loaded, run: Pick<Run, 'commandFor'>): Promise<Started> {
    // One at a time, so that two calls for one release get one run.
    const started = this.#starting.then(async () => {
      const found = (await this.#sameAs(loaded)) ?? (await this.#begin(loaded, run));
      this.#newest = found.id;
      return found;
    });
    this.#starting = started.catch(() => {});
    return started;
  }

  /** The run with this id, or else the newest, once it has ended or `waitMs` have passed. */
  async get(given: string | undefined, waitMs: number): Promise<Started> {
    const id = given ?? (await this.#newestId());
    const own = this.#own.get(id);
    if (!own) return this.#follow(id, waitMs);
    await Promise.race([own.ended, sleep(waitMs)]);
    if (own.error) throw own.error;
    return own;
  }

  /** Gives each run that has lost its process a new one. A problem is told when the client asks for that run. */
  async takeUpAbandoned(): Promise<void> {
    const abandoned = this.#underWay().filter(({ isAbandoned }) => isAbandoned);
    await Promise.allSettled(abandoned.map(({ run }) => takeUpInBackground(this.#out, run)));
  }

  /** The runs of this process go on in the background. */
  async close(): Promise<void> {
    this.#handBack.abort();
    await this.#starting;
    await Promise.all([...this.#own.values()].map(({ ended }) => ended));
    await this.takeUpAbandoned();
  }

  #underWay(): UnderWay[] {
    return runsUnderWay(this.#out).filter(isFromMcp);
  }

  /** In any process, the oldest first. */
  #running(): Started[] {
    const elsewhere = this.#underWay().filter(({ run }) => !this.#own.has(run));
    return [
      ...elsewhere.map(({ run, ticket }) => ({ id: run, release: ticket.release })),
      ...[...this.#own.values()].filter(isRunning),
    ];
  }

  async #sameAs({ config }: Loaded): Promise<Started | undefined> {
    await closeExpired(this.#out);
    // Servers for other configs may use the same folder.
    const ofOthers = this.#underWay().filter(
      ({ ticket }) => ticket.service !== config.service || ticket.env !== config.env,
    );
    const same = this.#running().find(
      ({ id, release }) => release === config.release && !ofOthers.some(({ run }) => run === id),
    );
    const found = same && (await this.get(same.id, 0));
    return found?.document ? undefined : found;
  }

  async #begin(loaded: Loaded, run: Pick<Run, 'commandFor'>): Promise<Started> {
    if (this.#running().length >= MOST_RUNNING)
      throw new UsageError(`${MOST_RUNNING} verifications are running already`);
    const { service, release } = loaded.config;
    const own: Own = { id: newRunName(service), release, ended: Promise.resolve() };
    this.#own.set(own.id, own);
    for (const old of this.#own.values()) if (this.#own.size > MOST_KEPT && !isRunning(old)) this.#own.delete(old.id);
    await new Promise((begun) => {
      own.ended = verifyAll([loaded], {
        ...{ ...run, out: this.#out, name: own.id, handBack: this.#handBack.signal, afterwards: { mcp: true } },
        onProgress: (progress) => begun(Object.assign(own, { progress })),
      })
        .then(
          ([result]) => Object.assign(own, { document: result?.document, storageProblem: result?.storageProblem }),
          (error) => (error instanceof TakenUp ? this.#own.delete(own.id) : Object.assign(own, { error })),
        )
        .then(begun);
    });
    return this.get(own.id, 0);
  }

  /** One that ended before this server started is named and not given, so that an old pass is not taken for a new one. */
  async #newestId(): Promise<string> {
    this.#newest ??= this.#running().at(-1)?.id;
    if (this.#newest) return this.#newest;
    const last = await newestEntry(this.#out);
    const hint = last
      ? `, or pass an id: the last run to end was ${last.run}, of ${last.release}, at ${last.ran_at}`
      : '';
    throw new UsageError(`no verification is under way. Start one with start_verification${hint}`);
  }

  async #follow(id: string, waitMs: number): Promise<Started> {
    if (!isRunName(id)) throw new UsageError('there is no such verification. Start one with start_verification');
    if (!runsUnderWay(this.#out, id).every(isFromMcp))
      throw new UsageError(`this run was not started over MCP. For its verdict: prodproof wait ${id}`);
    const state = await follow(this.#out, id, { until: Date.now() + waitMs, signal: this.#handBack.signal });
    return 'document' in state
      ? { id, release: state.document.release, document: state.document }
      : { id, release: state.ticket.release, progress: state.progress };
  }
}
