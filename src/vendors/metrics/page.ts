// Fetches metrics pages, a few at a time.
import { agentFor } from '../../kit/net/agents.js';
import { type Answer, exchange } from '../../kit/net/request.js';
import type { Setup } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import type { MetricsConfig } from './config.js';

const PAGE_LIMIT_BYTES = 64 * MB;

export type Fetcher = (url: string, signal: AbortSignal) => Promise<Answer>;

export function fetcherFor(config: MetricsConfig, setup: Setup): Fetcher {
  const dispatcher = agentFor(setup, config.ca);
  // Unless asked, exporters replace the dots in a name.
  const format = config.counter.includes('.') ? 'version=1.0.0;escaping=allow-utf-8' : 'version=0.0.4';
  const headers = { accept: `text/plain;${format}`, ...config.headers };
  const limits = { timeoutMs: setup.requestTimeoutMs, limitBytes: PAGE_LIMIT_BYTES };
  return (url, signal) => exchange({ url: new URL(url), headers, dispatcher, signal, ...limits });
}

const AT_ONCE = 4;
/** A replica that takes longer to answer gives up its turn, so that one that hangs holds up no other. */
const PATIENCE_MS = 1000;

/** Lets only a few replicas of a service be read at once, so that their pages are not all in memory together. */
export class Turns {
  #free = AT_ONCE;
  #waiting: (() => void)[] = [];

  #pass(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else this.#free += 1;
  }

  /** Runs `fetch` and then `digest` in one turn. */
  async take<Page, Result>(fetch: () => Promise<Page>, digest: (page: Page) => Promise<Result>): Promise<Result> {
    if (this.#free > 0) this.#free -= 1;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    let isHeld = true;
    const release = (): void => {
      if (isHeld) this.#pass();
      isHeld = false;
    };
    const timer = setTimeout(release, PATIENCE_MS);
    try {
      return await digest(await fetch().finally(() => clearTimeout(timer)));
    } finally {
      release();
    }
  }
}
