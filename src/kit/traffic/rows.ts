// Adds requests up into few rows, however many different paths they have.
import { addHistogram, bucketOf, durationBounds, histogramOf, SIZE_BOUNDS } from '../../core/histogram.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Histogram, Row } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { answersAs } from '../../core/releases.js';
import type { PathNames } from './routes.js';

export { PathNames } from './routes.js';

const MOST_RELEASES = 50;
const METHODS = new Set(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS']);

/** Requests as a source sees them: with the path, handler or label that it shows, and any method. */
export interface Requests extends Pick<Row, 'method' | 'release' | 'status' | 'failure'> {
  path: string | null;
}

interface Sum {
  row: Row;
  /** Single values, by the index of their bucket. */
  durations: number[];
  sizes: number[];
}

/** A scanner can make up any number of methods. */
function methodOf(given: string | undefined): string | undefined {
  if (given === undefined || METHODS.has(given)) return given;
  return METHODS.has(given.toUpperCase()) ? given.toUpperCase() : 'OTHER';
}

const noSums = (): Sum[] => [];

function countAt(counts: number[], index: number): void {
  counts[index] = (counts[index] ?? 0) + 1;
}

const boundsByPolicy = new WeakMap<Policy, readonly number[]>();

export class Rows {
  #names: PathNames;
  #release: string;
  #durationBounds: readonly number[];
  #sums: Sum[] = [];
  #byRoute = new Map<string | null, Sum[]>();
  #releases = new Set<string>();

  constructor(names: PathNames, policy: Policy) {
    this.#names = names;
    this.#release = policy.release;
    this.#durationBounds = boundsByPolicy.get(policy) ?? durationBounds(policy.latency?.underMs);
    boundsByPolicy.set(policy, this.#durationBounds);
  }

  get size(): number {
    return this.#sums.length;
  }

  /** What a counter grew by. */
  add(requests: Requests, count: number): void {
    if (count > 0) this.#sumOf(requests).row.count += count;
  }

  /** What a histogram grew by. Its requests are counted by `add`. */
  addDurations(requests: Requests, durations: Histogram): void {
    if (durations.length === 0) return;
    const { row } = this.#sumOf(requests);
    row.durations = addHistogram(row.durations ?? [], durations);
  }

  /** One request, as a log shows it. */
  addOne(requests: Requests, durationMs?: number, bytes?: number): void {
    const sum = this.#sumOf(requests);
    sum.row.count += 1;
    if (durationMs !== undefined) countAt(sum.durations, bucketOf(this.#durationBounds, durationMs));
    if (bytes !== undefined) countAt(sum.sizes, bucketOf(SIZE_BOUNDS, bytes));
  }

  list(): Row[] {
    return this.#sums.map(({ row, durations, sizes }) => ({
      ...row,
      ...(durations.length > 0 && { durations: histogramOf(this.#durationBounds, durations) }),
      ...(sizes.length > 0 && { sizes: histogramOf(SIZE_BOUNDS, sizes) }),
    }));
  }

  /** It runs for each line of a log, so it builds no key: an endpoint has only a few rows to look through. */
  #sumOf(requests: Requests): Sum {
    const { status, failure } = requests;
    const { route, build } = this.#names.endpointOf(requests.path, requests);
    const [method, release] = [methodOf(requests.method), this.#releaseName(requests.release)];
    const alike = getOrCreate(this.#byRoute, route, noSums);
    for (const sum of alike) {
      const { row } = sum;
      const isSameResult = row.status === status && row.failure === failure;
      if (isSameResult && row.method === method && row.build === build && row.release === release) return sum;
    }
    const sum = { row: { method, route, build, release, status, failure, count: 0 }, durations: [], sizes: [] };
    alike.push(sum);
    this.#sums.push(sum);
    return sum;
  }

  #releaseName(tagged: string | undefined): string | undefined {
    if (tagged === undefined) return undefined;
    if (this.#releases.size < MOST_RELEASES) this.#releases.add(tagged);
    return this.#releases.has(tagged) || answersAs(this.#release, tagged) ? tagged : 'others';
  }
}
