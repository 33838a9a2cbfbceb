// Whose the series of a page are, where it has OpenTelemetry's `target_info`.
import type { Policy } from '../../core/policy.js';
import { list } from '../../core/words.js';
import { Gap } from '../../kit/source.js';
import type { Labels } from '../../kit/traffic/labels.js';
import { type Resource, ResourceFilter, TARGET_INFO } from '../../kit/traffic/resource.js';
import type { MetricsConfig } from './config.js';
import type { Page } from './exposition.js';

const KEY = 'traffic.metrics.resource';

/** A Collector's page holds many processes, and tells them apart by these. An SDK's own page has neither. */
const processOf = ({ job = '', instance = '' }: Labels): string => `${job}/${instance}`;
const OWN_PAGE = processOf({});

export class PageResources {
  #filter: ResourceFilter;
  #config: MetricsConfig;
  #byProcess = new Map<string, Resource>();
  #services = new Set<string>();

  constructor(page: Page, config: MetricsConfig, policy: Policy) {
    this.#config = config;
    this.#filter = new ResourceFilter(config.resource ?? {}, policy, KEY);
    for (const { labels } of page.samples.get(TARGET_INFO)?.list() ?? [])
      this.#byProcess.set(processOf(labels), this.#filter.read(labels));
  }

  /** That of the whole page. */
  get own(): Resource | undefined {
    return this.#byProcess.get(OWN_PAGE);
  }

  /** The attributes of a series' resource, which may be none. Undefined if the series is not ours. */
  attributesOf(labels: Labels): Labels | undefined {
    const resource = this.#byProcess.size > 0 ? (this.#byProcess.get(processOf(labels)) ?? this.own) : undefined;
    if (!resource) return this.#config.resource ? undefined : {};
    return resource.isOurs ? resource.attributes : undefined;
  }

  /** Call for each series of the counter that has requests. */
  survey({ service_name: service }: Labels): void {
    if (service) this.#services.add(service);
  }

  gap(): Gap | undefined {
    const { resource, match } = this.#config;
    if (resource || match || this.#services.size < 2)
      return resource || this.#byProcess.size > 0 ? this.#filter.gap() : undefined;
    const services = [...this.#services].sort();
    return new Gap('unreadable', `it counts the requests of several services: ${list(services, 8)}`, {
      next: `Set ${KEY} to this service, such as { service_name: ${services[0]} }.`,
    });
  }
}
