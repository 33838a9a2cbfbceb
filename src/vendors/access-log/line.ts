/** One request, whatever the log's format. A field that the format lacks is undefined. */
export interface Line {
  /** When it ended. Many logs have whole seconds. */
  at: number;
  status: number;
  /** The path and query. Empty for a request that was no HTTP. */
  target: string;
  agent?: string;
  durationMs?: number;
  /** What the upstreams answered: "500, 200" after a retry, and empty or "-" if none was asked. */
  upstream?: string;
  cache?: string;
  release?: string;
}
