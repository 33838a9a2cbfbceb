// What the runs of a long-lived process share. A `Shared` never forgets, so new runs get a new one after a while, and an
// old one is closed when its last run ends.
import { HOUR_MS, MINUTE_MS } from '../core/numbers.js';
import { Shared } from '../kit/shared.js';

/** Answers, such as a project's keys and filters, go out of date. Connections and rate limits hardly do. */
const GIVEN_OUT_FOR_MS = { answers: 5 * MINUTE_MS, connections: 24 * HOUR_MS };

interface Generation {
  shared: Shared;
  lasting: Shared | undefined;
  openedAt: number;
  users: number;
}

class Generations {
  #givenOutForMs: number;
  #newest: Generation | undefined;

  constructor(givenOutForMs: number) {
    this.#givenOutForMs = givenOutForMs;
  }

  async use<Value>(lasting: Shared | undefined, work: (shared: Shared) => Promise<Value>): Promise<Value> {
    const newest = this.#newest;
    const isCurrent = newest?.users && newest.lasting === lasting && Date.now() - newest.openedAt < this.#givenOutForMs;
    const generation = isCurrent ? newest : { shared: new Shared(lasting), lasting, openedAt: Date.now(), users: 0 };
    this.#newest = generation;
    generation.users += 1;
    try {
      return await work(generation.shared);
    } finally {
      generation.users -= 1;
      if (generation.users === 0) await generation.shared.close();
    }
  }
}

export class SharedPool {
  #connections = new Generations(GIVEN_OUT_FOR_MS.connections);
  #answers = new Generations(GIVEN_OUT_FOR_MS.answers);

  use<Value>(work: (shared: Shared) => Promise<Value>): Promise<Value> {
    return this.#connections.use(undefined, (lasting) => this.#answers.use(lasting, work));
  }
}
