// OpenTelemetry puts the service, release and environment not on each series, but on one of its own: `target_info`.
import { canonicalEnv } from '../../core/environments.js';
import { fitsGlob } from '../../core/glob.js';
import type { Policy } from '../../core/policy.js';
import { list } from '../../core/words.js';
import { Gap } from '../source.js';
import type { WantedResource } from './config.js';
import { appLabels, firstOf, type Labels, plainName } from './labels.js';

export const TARGET_INFO = 'target_info';
const ENVIRONMENT = ['deployment_environment_name', 'deployment_environment'];
const MOST_CANDIDATES = 8;

export interface Resource {
  attributes: Labels;
  /** It is the service and the environment that are being verified. */
  isOurs: boolean;
}

/** What came as OTLP has its service only in `job`, as `[namespace/]name`, and its id in `instance`. */
export function attributesOf(stored: Labels): Labels {
  const labels = appLabels(stored);
  const { job, instance } = labels;
  if (labels.service_name || !job) return labels;
  const slash = job.indexOf('/');
  return {
    ...(slash > 0 && { service_namespace: job.slice(0, slash) }),
    ...(instance && { service_instance_id: instance }),
    ...labels,
    service_name: job.slice(slash + 1),
  };
}

/** Decides whose a resource is, and keeps the others to show when none is ours. */
export class ResourceFilter {
  #wanted: [string, string][];
  #policy: Policy;
  #key: string;
  #others = new Set<string>();
  #hasMatched = false;

  /** `key` is where the config has `wanted`. */
  constructor(wanted: WantedResource, policy: Policy, key: string) {
    this.#wanted = Object.entries(wanted).map(([name, pattern]) => [plainName(name), pattern]);
    this.#policy = policy;
    this.#key = key;
  }

  /** One that names no environment is not another's. */
  #isHere(attributes: Labels): boolean {
    const environment = firstOf(attributes, ENVIRONMENT);
    if (!environment || this.#wanted.some(([name]) => ENVIRONMENT.includes(name))) return true;
    return [this.#policy.env, this.#policy.tracker.environment].map(canonicalEnv).includes(canonicalEnv(environment));
  }

  read(stored: Labels): Resource {
    const attributes = attributesOf(stored);
    const fits = this.#wanted.every(([name, pattern]) => fitsGlob(pattern, attributes[name] ?? ''));
    const isOurs = fits && this.#isHere(attributes);
    this.#hasMatched ||= isOurs;
    if (!isOurs && this.#others.size <= MOST_CANDIDATES) {
      const names = new Set(['service_name', ...this.#wanted.map(([name]) => name), ...ENVIRONMENT]);
      const pairs = [...names].flatMap((name) => (attributes[name] ? `${name}: ${attributes[name]}` : []));
      this.#others.add(`{ ${pairs.join(', ')} }`);
    }
    return { attributes, isOurs };
  }

  /** The control of the filter: it must have let something through. */
  gap(): Gap | undefined {
    if (this.#hasMatched) return undefined;
    if (this.#others.size === 0) {
      return new Gap('no_match', `the counter has no ${TARGET_INFO} beside it, so ${this.#key} matches nothing`, {
        next: `Let the exporter write ${TARGET_INFO}, and no relabelling drop it. Or remove ${this.#key}.`,
      });
    }
    const wanted = this.#wanted.map(([name, pattern]) => `${name}: ${pattern}`).join(', ');
    const where = this.#wanted.some(([name]) => ENVIRONMENT.includes(name)) ? '' : ` in ${this.#policy.env}`;
    const found = list([...this.#others].sort(), MOST_CANDIDATES);
    return new Gap(
      'no_match',
      `no ${TARGET_INFO} is that of ${wanted ? `{ ${wanted} }` : 'a service'}${where}; there is ${found}`,
      {
        next: `If one of those is the service to verify, set ${this.#key} to it.`,
      },
    );
  }
}
