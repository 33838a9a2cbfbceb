// Why errors did not reach the tracker, in words. The reason's own name stays, since `tracker.acceptLoss` takes it.
import { plural } from '../words.js';

const CAUSES: [RegExp, string][] = [
  [/usage_exceeded|quota/, 'over the quota'],
  [/spike|smart_rate_limit/, 'dropped by spike protection'],
  [/rate_?limit/, 'dropped by a rate limit'],
  [/sample_rate/, "left out by the SDK's sampling"],
  [/before_send/, "dropped by the app's beforeSend"],
  [/queue_(full|overflow)|cache_overflow|backpressure/, "dropped because the SDK's queue was full"],
  [/network_error|send_error|^log_sdk/, 'that the SDK could not send'],
  [/too_large/, 'too large to take'],
  [/^filtered/, 'dropped by an inbound filter'],
];

export function describeDrop(why: string, count: number): string {
  const [, cause = 'dropped'] = CAUSES.find(([pattern]) => pattern.test(why)) ?? [];
  return `${plural(count, 'error')} ${cause} (${why})`;
}
