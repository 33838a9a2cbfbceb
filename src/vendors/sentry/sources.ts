import type { Setup, Source } from '../../kit/source.js';
import { SentryApi } from './api.js';
import { pastSource } from './baseline.js';
import { canarySource } from './canary.js';
import type { SentryConfig } from './config.js';
import { Counters } from './counters.js';
import { dropsSource } from './drops.js';
import { errorsSource } from './errors.js';
import { slugsInUse } from './projects.js';
import { sessionsSource } from './sessions.js';
import { tracesSource } from './traces.js';

export function sentrySources(config: SentryConfig, setup: Setup): Source[] {
  const api = new SentryApi(config, setup);
  const [counters, now] = [new Counters(api), Date.now()];
  slugsInUse(api).add(api.config.project);
  return [
    errorsSource(api, counters, now),
    sessionsSource(api),
    dropsSource(api),
    tracesSource(api, now),
    canarySource(api, counters, now),
    pastSource(api, counters),
  ];
}
