// What a command wants done once a run has its verdict, as it is kept for a process that takes the run up.
import { resolve } from 'node:path';
import type { PublishFlags } from './publish.js';

export interface AfterFlags extends PublishFlags {
  reportOnly?: boolean;
}

/** The flags as they are kept with a run. A Pushgateway's URL is kept only if it has no credentials or query. */
export function keptFlags({
  html,
  junit,
  metrics,
  pushgateway,
  reportOnly = false,
}: AfterFlags): Record<string, string | boolean> {
  const files = Object.entries({ html, junit, metrics }).flatMap(([name, file]) =>
    file === undefined ? [] : [[name, resolve(file)]],
  );
  return {
    runAfter: true,
    reportOnly,
    ...Object.fromEntries(files),
    ...(pushgateway && !/[@?]/.test(pushgateway) && { pushgateway }),
  };
}
