// The load generator. It keeps its own count of what its callers got, which is the truth that verdicts are held to.
import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

/** The status is 0 for no answer. Each request has a connection of its own, as those of different users do. */
function answerOf(url, agent = 'curl/8.5.0', patienceMs) {
  const [at, began] = [Date.now(), performance.now()];
  return new Promise((resolve) => {
    const end = (more) => resolve({ path: new URL(url).pathname, at, ms: performance.now() - began, ...more });
    const signal = patienceMs && AbortSignal.timeout(patienceMs);
    get(url, { agent: false, headers: { 'user-agent': agent }, signal }, (answer) => {
      const { 'x-release': release, 'content-type': type, 'content-length': length } = answer.headers;
      answer.resume().on('close', () => end({ status: answer.statusCode, release, type, bytes: Number(length) }));
    }).on('error', () => end({ status: 0 }));
  });
}

export const statusOf = async (url, agent) => (await answerOf(url, agent)).status;

export class Load {
  good = 0;
  bad = 0;
  answers = [];
  #stopped = false;
  #sending;

  /** `urlOf` gives the URL of the nth request. A slow server lowers the rate, and is never buried. A caller gives up after `patienceMs`. */
  constructor({ perSecond, agent, urlOf, mostInFlight = 8, patienceMs }) {
    const ask = (n) => answerOf(urlOf(n), agent, patienceMs);
    this.#sending = perSecond > 0 ? this.#send(1000 / perSecond, ask, mostInFlight) : null;
  }

  get total() {
    return this.good + this.bad;
  }

  async #send(pauseMs, ask, mostInFlight) {
    const inFlight = new Set();
    for (let n = 1; !this.#stopped; n += 1) {
      const request = ask(n).then((answer) => {
        this.answers.push(answer);
        this[answer.status === 200 ? 'good' : 'bad'] += 1;
        inFlight.delete(request);
      });
      inFlight.add(request);
      await Promise.all([sleep(pauseMs), inFlight.size >= mostInFlight && Promise.race(inFlight)]);
    }
    await Promise.all(inFlight);
  }

  /** Resolves once every request has been counted. */
  async stop() {
    this.#stopped = true;
    await this.#sending;
  }
}
