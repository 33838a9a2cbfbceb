// Fetches a metrics page.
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
