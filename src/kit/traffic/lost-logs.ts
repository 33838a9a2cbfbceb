// The log records that OpenTelemetry's SDK says it has dropped.
import { addTo, getOrCreate } from '../../core/numbers.js';
import type { ReadingOf } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { answersAs } from '../../core/releases.js';
import type { Labels } from './labels.js';

/** Python counts records that the receiver refused as exported. Only this shows them, and each batch as one. */
const EXPORTS = 'otel_sdk_exporter_operation_duration_seconds_count';
export const LOG_COUNTERS = ['otel_sdk_processor_log_processed_total', 'otel_sdk_exporter_log_exported_total', EXPORTS];
/** Any other error is the name of an exception, or a status, from sending. */
const BEFORE_SENDING = ['queue_full', 'already_shutdown'];

/** What one series grew by. With a null `from`, it is all that its process has counted. */
export interface LogGrowth {
  counter: string;
  labels: Labels;
  release: string | undefined;
  count: number;
  from: number | null;
  startedAt: number | null;
}

export class LostLogs {
  #policy: Policy;
  #isCounted = false;
  #pending = new Map<string, Map<string, number>>();

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  /** Give it every series, also one that did not grow: they show that the app counts its losses. */
  add({ counter, labels, release, count, from, startedAt }: LogGrowth, windowStart: number | null): void {
    if (release !== undefined && !answersAs(this.#policy.release, release)) return;
    if (counter === EXPORTS && !labels.otel_component_type?.endsWith('log_exporter')) return;
    this.#isCounted = true;
    const error = labels.error_type || labels.http_response_status_code?.match(/^[3-5]\d\d$/)?.[0];
    // What was there at first sight may have hidden this release's errors, unless the process is known to be older.
    const isInWindow = from !== null || startedAt === null || startedAt >= (windowStart ?? -Infinity);
    if (!error || count === 0 || !isInWindow) return;
    const why = BEFORE_SENDING.includes(error) ? error : 'export_failed';
    const byCounter = getOrCreate(this.#pending, why, () => new Map<string, number>());
    addTo(byCounter, counter, count);
  }

  /** The losses since the last call, as a part of a reading. */
  take(): Pick<ReadingOf<'requests'>, 'lostLogs'> {
    // Some SDKs count a failed export in several counters.
    const lostLogs = [...this.#pending].map(([why, byCounter]) => ({ why, count: Math.max(...byCounter.values()) }));
    this.#pending.clear();
    return this.#isCounted ? { lostLogs } : {};
  }
}
