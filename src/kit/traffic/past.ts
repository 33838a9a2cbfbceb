// Adds the requests from before the window up into a baseline, in constant memory.
import { isClientError, isGood, isServerError } from '../../core/facts/requests.js';
import { getOrCreate, SECOND_MS } from '../../core/numbers.js';
import type { ReadingOf, Row, Step } from '../../core/observations.js';
import { isIgnored } from '../../core/paths.js';
import type { Policy } from '../../core/policy.js';
import { addRange, type Range } from '../../core/ranges.js';
import { answersAs } from '../../core/releases.js';
import { type PathNames, Rows } from './rows.js';
import type { Timings } from './timings.js';

export const SLICES = 12;
const MOST_STEPS = 720;
const MOST_RELEASES = 10;

export class Past {
  readonly range: Range;
  #policy: Policy;
  #names: PathNames;
  #stepMs: number;
  #steps = new Map<number, Required<Omit<Step, 'errors'>>>();
  #slices = new Map<number, Rows>();
  #stepsOfAttempts = new Set<number>();
  #isOurs = new Map<string, boolean>();
  #isIgnored = new Map<string | null, boolean>();

  /** `names` must be the ones that name the run's requests too. */
  constructor(range: Range, names: PathNames, policy: Policy) {
    this.range = range;
    this.#policy = policy;
    this.#names = names;
    this.#stepMs = Math.max(SECOND_MS, (range.until - range.from) / MOST_STEPS);
  }

  /** A counter shows requests some time after they were served: `since` is when the first of them may have been. */
  add(at: number, row: Omit<Row, 'count'>, count: number, since = at): void {
    const rows = this.#sliceFor(at, row.release, since);
    if (!rows || count <= 0) return;
    const path = this.#names.nameOf(row.path, row.status);
    const failed = isServerError(row);
    if (this.#ignores(path) || !(failed || isGood(row) || isClientError(row))) return;
    rows.add({ path, status: row.status, failure: row.failure }, count);
    if (isClientError(row)) return;
    const index = this.#stepOf(at);
    const step = getOrCreate(this.#steps, index, () => ({
      ...this.#rangeOf(index, this.#stepMs),
      requests: 0,
      failed: 0,
    }));
    step.from = Math.min(step.from, Math.max(since, this.range.from));
    step.requests += count;
    if (failed) step.failed += count;
  }

  /** Undefined for a request that is no part of the baseline. */
  timingsOf(at: number, { path, release }: Pick<Row, 'path' | 'release'>): Timings | undefined {
    return this.#sliceFor(at, release)?.timingsOf({ path });
  }

  slices(): Range[] {
    return Array.from({ length: SLICES }, (_, index) => this.#rangeOf(index, this.#sliceMs()));
  }

  reading(): ReadingOf<'baseline'> {
    const inOrder = <Value>(map: Map<number, Value>): [number, Value][] => [...map].sort(([a], [b]) => a - b);
    return {
      kind: 'baseline',
      origin: 'traffic',
      // Steps cover the time between two scrapes too, since the tracker's errors of that time are set against them.
      series: inOrder(this.#steps).map(([, step], index, all) => ({
        ...step,
        from: Math.max(step.from, all[index - 1]?.[1].until ?? 0),
      })),
      slices: inOrder(this.#slices).map(([index, rows]) => ({
        ...this.#rangeOf(index, this.#sliceMs()),
        rows: rows.list().filter(({ path }) => !this.#ignores(path)),
      })),
      releases: [...this.#isOurs].flatMap(([release, isOurs]) => (isOurs ? [] : release)).slice(0, MOST_RELEASES),
      attempts: [...this.#stepsOfAttempts].map((index) => this.#rangeOf(index, this.#stepMs)).reduce(addRange, []),
    };
  }

  #sliceMs = (): number => (this.range.until - this.range.from) / SLICES;
  #stepOf = (at: number): number => Math.floor((at - this.range.from) / this.#stepMs);
  #ignores = (path: string | null): boolean => getOrCreate(this.#isIgnored, path, () => isIgnored(this.#policy, path));

  #rangeOf(index: number, lengthMs: number): Range {
    const { from, until } = this.range;
    return {
      from: Math.round(from + index * lengthMs),
      until: Math.min(until, Math.round(from + (index + 1) * lengthMs)),
    };
  }

  #namesOurs(release: string): boolean {
    const isOurs = this.#isOurs.get(release) ?? answersAs(this.#policy.release, release);
    if (this.#isOurs.size <= MOST_RELEASES) this.#isOurs.set(release, isOurs);
    return isOurs;
  }

  #sliceFor(at: number, release: string | undefined, since = at): Rows | undefined {
    if (!(at >= this.range.from && at < this.range.until)) return undefined;
    if (release !== undefined && this.#namesOurs(release)) {
      for (let step = Math.max(0, this.#stepOf(since)); step <= this.#stepOf(at); step += 1)
        this.#stepsOfAttempts.add(step);
      return undefined;
    }
    const index = Math.floor((at - this.range.from) / this.#sliceMs());
    return getOrCreate(this.#slices, index, () => new Rows(this.#names, this.#policy));
  }
}
