// Which resource a sample is of. Two releases can hold one address in turn, so the join is by time.
import { getOrCreate } from '../../core/numbers.js';
import type { Labels } from '../../kit/traffic/labels.js';
import type { Resource } from '../../kit/traffic/resource.js';
import type { RawSeries } from './api.js';

export interface Moment {
  resource: Resource;
  /** False if the resource is only that of a time nearby, or one of several. */
  isSure: boolean;
}

/** A Collector's page holds many processes, and Prometheus renames the labels that tell them apart. */
const processOf = ({ exported_job: job = '', exported_instance: instance = '' }: Labels): string =>
  `${job}/${instance}`;

const isSame = (one: Resource, other: Resource): boolean =>
  one.isOurs === other.isOurs && one.attributes.service_version === other.attributes.service_version;

/** The samples of one target's `target_info`. */
export class Resources {
  #byProcess = new Map<string, Map<number, Moment>>();
  #newest = new Map<string, { at: number; resource: Resource }>();

  learn({ labels, samples }: RawSeries, resource: Resource): void {
    const process = processOf(labels);
    const moments = getOrCreate(this.#byProcess, process, () => new Map<number, Moment>());
    const sure = { resource, isSure: true };
    for (const [at] of samples) {
      const other = moments.get(at)?.resource;
      if (!other) moments.set(at, sure);
      else if (!isSame(other, resource)) moments.set(at, { resource: other.isOurs ? other : resource, isSure: false });
    }
    const at = samples.at(-1)?.[0] ?? 0;
    if (at >= (this.#newest.get(process)?.at ?? 0))
      this.#newest.set(process, { at, resource: moments.get(at)?.resource ?? resource });
  }

  get isEmpty(): boolean {
    return this.#newest.size === 0;
  }

  /** Those that were ours when they were last seen. */
  get ours(): Resource[] {
    return [...this.#newest.values()].flatMap(({ resource }) => (resource.isOurs ? resource : []));
  }

  /** All samples of a scrape have the same time. What is pushed may have its `target_info` a little apart. */
  at(labels: Labels, at: number, isPushed: boolean): Moment | undefined {
    const moments = this.#byProcess.get(processOf(labels));
    const exact = moments?.get(at);
    if (!moments || exact) return exact;
    let [before, after] = [-Infinity, Infinity];
    for (const time of moments.keys()) {
      if (time < at) before = Math.max(before, time);
      else after = Math.min(after, time);
    }
    const [earlier, later] = [moments.get(before), moments.get(after)];
    if (!isPushed) return earlier && { resource: earlier.resource, isSure: false };
    const nearest = at - before <= after - at ? earlier : later;
    const agree = !earlier || !later || isSame(earlier.resource, later.resource);
    return nearest && { resource: nearest.resource, isSure: nearest.isSure && agree };
  }

  forget(before: number): void {
    for (const moments of this.#byProcess.values())
      for (const at of moments.keys()) if (at < before && moments.size > 1) moments.delete(at);
  }
}
