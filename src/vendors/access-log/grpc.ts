/** gRPC's codes in order, each with the HTTP status that means the same. 0 counts neither way. */
const CODES = Object.entries({
  ok: 200,
  cancelled: 0,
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

/** What a gRPC status, as a number or a name, makes of an answer with HTTP status 200. */
export function grpcResult(value: string): { status: number; failure?: string } {
  const name = value.toLowerCase().replaceAll('_', '');
  const code = /^\d+$/.test(name) ? Number(name) : CODES.findIndex(([known]) => known === name);
  const status = CODES[code]?.[1] ?? 0;
  return status >= 500 ? { status: 200, failure: `gRPC ${code}` } : { status };
}
