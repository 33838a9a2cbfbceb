import { setMaxListeners } from 'node:events';

interface Recent {
  began: number;
  result: Promise<unknown>;
}

/** What the services of one process have in common: connections, limiters, answers and canaries. */
export class Shared {
  #things = new Map<string, unknown>();
  #recent = new Map<string, Recent>();
  #closers: (() => unknown)[] = [];
  #stop = new AbortController();
  #lasting: Shared | undefined;

  /** Where `lasting` is given, it has the things that need closing: the connections and limiters. */
  constructor(lasting?: Shared) {
    this.#lasting = lasting;
    setMaxListeners(0, this.#stop.signal);
  }

  /** Shared work must outlive the service that started it, so it listens to this signal. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  one<Thing>(key: string, create: () => Thing, close?: (thing: Thing) => unknown): Thing {
    if (close && this.#lasting) return this.#lasting.one(key, create, close);
    if (!this.#things.has(key)) {
      const thing = create();
      this.#things.set(key, thing);
      if (close) this.#closers.push(() => close(thing));
    }
    return this.#things.get(key) as Thing;
  }

  /** The result of `fetch`, or of one under the same key that began at `notBefore` or later and has not failed. */
  async recent<Value>(
    key: string,
    notBefore: number,
    fetch: () => Promise<Value>,
  ): Promise<{ began: number; value: Value }> {
    let entry = this.#recent.get(key);
    if (!entry || entry.began < notBefore) {
      const fresh = { began: Date.now(), result: fetch() };
      fresh.result.catch(() => this.#recent.get(key) === fresh && this.#recent.delete(key));
      this.#recent.set(key, fresh);
      entry = fresh;
    }
    return { began: entry.began, value: (await entry.result) as Value };
  }

  /** The result of the first `fetch` under this key that succeeds. */
  async once<Value>(key: string, fetch: () => Promise<Value>): Promise<Value> {
    return (await this.recent(key, 0, fetch)).value;
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await Promise.allSettled(this.#closers.splice(0).map((close) => close()));
  }
}
