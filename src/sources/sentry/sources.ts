import type { Setup, Source } from '../source.js';
import { SentryApi } from './api.js';
import { canarySource } from './canary.js';
import { dropsSource } from './drops.js';
import { errorsSource } from './errors.js';
import { sessionsSource } from './sessions.js';
import { tracesSource } from './traces.js';

export function sentrySources(setup: Setup): Source[] {
  const api = new SentryApi(setup);
  const now = Date.now();
  return [
    errorsSource(api, now),
    sessionsSource(api),
    dropsSource(api),
    tracesSource(api, now),
    canarySource(api, now),
  ];
}
