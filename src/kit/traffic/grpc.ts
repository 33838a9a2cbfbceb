// What a gRPC status means for the server that gave it.
import { CLIENT_GAVE_UP } from '../../core/rows.js';

/** The codes in order, each with the HTTP status of the same meaning. */
const CODES = Object.entries({
  ok: 200,
  cancelled: CLIENT_GAVE_UP,
  unknown: 500,
  invalidargument: 400,
  deadlineexceeded: 504,
  notfound: 404,
  alreadyexists: 409,
  permissiondenied: 403,
  resourceexhausted: 429,
  failedprecondition: 400,
  aborted: 409,
  outofrange: 400,
  unimplemented: 501,
  internal: 500,
  unavailable: 503,
  dataloss: 500,
  unauthenticated: 401,
});

/** Takes a number, or a name as any library spells it. Undefined if it is no gRPC status. */
export function grpcResult(value: string): { status: number; failure?: string } | undefined {
  const name = value
    .toLowerCase()
    .replace(/^statuscode\.|_/g, '')
    .replace('canceled', 'cancelled');
  const code = /^\d+$/.test(name) ? Number(name) : CODES.findIndex(([known]) => known === name);
  const status = CODES[code]?.[1];
  if (status === undefined) return undefined;
  return status >= 500 ? { status: 200, failure: `gRPC ${code}` } : { status };
}

/** Calls of load balancers and tools, not of users. */
export const isGrpcHousekeeping = (path: string): boolean => /^\/grpc\.(health|reflection|channelz)\./.test(path);
