// nginx answers 503 by itself both when it limits a client and when a Kubernetes Service has no Pod.
import { SECOND_MS } from '../../core/numbers.js';
import { given, type Line } from './line.js';

const MOST_BACKENDS = 1000;

/**
 * Takes the lines of one log in order, and says whether each may be a limit: such a 503, within a second of an answer
 * from the same upstream. In a real outage, those of the following seconds are failures.
 */
export function limitTest(): (line: Line) => boolean {
  const answeredAt = new Map<string | undefined, number>();
  return ({ format, status, upstreamStatus, backend, at, values }) => {
    if (upstreamStatus === undefined) return false;
    if (given(upstreamStatus)) {
      if (status >= 500) return false;
      if (answeredAt.size >= MOST_BACKENDS) answeredAt.clear();
      answeredAt.set(backend, at);
      return false;
    }
    if (status !== 503 || !/nginx|combined/.test(format) || values?.limit_req_status !== undefined) return false;
    return at - (answeredAt.get(backend) ?? 0) <= SECOND_MS;
  };
}
