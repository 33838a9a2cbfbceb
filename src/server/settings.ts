export interface Settings {
  host: string;
  port: number;
  token: string;
  /** Each service's config file. */
  configs: Map<string, string>;
  /** The folder for records. */
  out: string;
  mostRuns: number;
  /** Whether a verdict sets off the config's `after`. */
  runAfter: boolean;
  log(line: string): void;
}
