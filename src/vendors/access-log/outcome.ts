// Whether a line is a real request to the app, and what became of it.
import { isGood } from '../../core/facts/requests.js';
import { normalPath } from '../../core/paths.js';
import { CACHE_BUSTER } from '../../kit/own-requests.js';
import { grpcResult, isGrpcHousekeeping } from '../../kit/traffic/grpc.js';
import type { Line } from './line.js';

export interface Outcome {
  path: string;
  /** 0 counts neither way: the client hung up, or the proxy's state is not understood. */
  status: number;
  failure?: string;
  release?: string;
}

const FROM_CACHE = /^(hit|stale|updating)/i;
const CLIENT_HUNG_UP = 499;
/** nginx's codes for a closed connection and for bad TLS or headers. */
const NGINX_REFUSALS = [444, 494, 495, 496, 497];
/** A proxy gives these to a request that it does not understand. */
const UNSUPPORTED = [501, 505];

export const isProbe = ({ agent, target }: Line): boolean =>
  target.includes(CACHE_BUSTER) || (agent?.startsWith('prodproof/') ?? false);

/** Good answers are timed, and so is the wait of a user who gave up. A websocket lasts as long as its user stays. */
export const isTimed = (line: Line, outcome: Outcome): line is Line & { durationMs: number } =>
  line.durationMs !== undefined && line.status !== 101 && (isGood(outcome) || line.status === CLIENT_HUNG_UP);

function reachedApp({ byProxy, upstreamStatus, cache, target, status }: Line): boolean {
  if (byProxy || upstreamStatus === '' || upstreamStatus === '-' || target === '') return false;
  return !(cache && FROM_CACHE.test(cache)) && !(status > 400 && NGINX_REFUSALS.includes(status));
}

/** Undefined for a probe, a monitor, and an answer that the proxy gave by itself while the app was there. */
export function outcomeOf(line: Line, isMonitor: (agent: string) => boolean): Outcome | undefined {
  const { agent, upstreamStatus, target, status, release } = line;
  // Without user agents, the verifier's probes stay in, and are subtracted by their number.
  if (line.irrelevant || (agent !== undefined && (isMonitor(agent) || target.includes(CACHE_BUSTER)))) return undefined;
  const path = normalPath(target.startsWith('/') ? target : target.replace(/^https?:\/\/[^/]*/, '') || '/');
  if (isGrpcHousekeeping(path)) return undefined;

  // The proxy may have hidden a 5xx behind a retry or a stale copy. The release on that line is not the one that failed.
  const hidden = status < 500 && upstreamStatus?.includes('5') ? /\b5\d\d\b/.exec(upstreamStatus)?.[0] : undefined;
  if (hidden) return { path, status: Number(hidden) };
  if (line.hungUp || line.unclear || status === CLIENT_HUNG_UP) return { path, status: 0, release };
  if (status >= 500) return UNSUPPORTED.includes(status) && !reachedApp(line) ? undefined : { path, status, release };
  const grpc =
    line.grpcStatus !== undefined && status === 200 ? (grpcResult(line.grpcStatus) ?? { status: 0 }) : undefined;
  const failure = grpc?.failure ?? line.failure;
  if (failure) return { path, status, failure, release };
  if (status < 100) return { path, status: 0, release };
  return reachedApp(line) ? { path, status: grpc?.status ?? status, release } : undefined;
}
