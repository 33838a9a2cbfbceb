// The load generator. It keeps its own count of what its callers got, which is the truth that verdicts are held to.
import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const MOST_IN_FLIGHT = 8;

/** The status, or 0 for no answer. Each request has a connection of its own, as those of different users do. */
export const statusOf = (url, agent = 'curl/8.5.0') =>
  new Promise((resolve) => {
    get(url, { agent: false, headers: { 'user-agent': agent } }, (answer) =>
      answer.resume().on('close', () => resolve(answer.statusCode)),
    ).on('error', () => resolve(0));
  });

export class Load {
  good = 0;
  bad = 0;
  #stopped = false;
  #sending;

  /** `urlOf` gives the URL of the nth request. A slow server lowers the rate, and is never buried. */
  constructor({ perSecond, agent, urlOf }) {
    this.#sending = perSecond > 0 ? this.#send(1000 / perSecond, agent, urlOf) : null;
  }

  get total() {
    return this.good + this.bad;
  }

  async #send(pauseMs, agent, urlOf) {
    const inFlight = new Set();
    for (let n = 1; !this.#stopped; n += 1) {
      const request = statusOf(urlOf(n), agent).then((status) => {
        this[status === 200 ? 'good' : 'bad'] += 1;
        inFlight.delete(request);
      });
      inFlight.add(request);
      await Promise.all([sleep(pauseMs), inFlight.size >= MOST_IN_FLIGHT && Promise.race(inFlight)]);
    }
    await Promise.all(inFlight);
  }

  /** Resolves once every request has been counted. */
  async stop() {
    this.#stopped = true;
    await this.#sending;
  }
}
