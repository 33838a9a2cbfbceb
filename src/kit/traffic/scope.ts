// Which series of a proxy's counter are this service's, with each request counted once.
import { getOrCreate } from '../../core/numbers.js';
import { list } from '../../core/words.js';
import { Gap } from '../source.js';
import type { Exporter } from './exporters.js';
import type { Labels } from './labels.js';

const MOST_SERVICES = 50;

/** How the config narrows the counter down. */
export interface Choice {
  /** The labels that it filters on. */
  labels: string[];
  /** The advice to filter on one more. */
  advise(label: string, value: string): string;
}

export class Scope {
  #choice: Choice;
  #services = new Map<string, Set<string>>();
  #layers = new Map<string, string>();
  #otherSide: { label: string; value: string } | undefined;
  #sawOurSide = false;

  constructor(choice: Choice) {
    this.#choice = choice;
  }

  #isOtherSide({ side }: Exporter, labels: Labels): boolean {
    const value = side && labels[side.label];
    if (!side || !value || side.ours.includes(value)) return false;
    return this.#sawOurSide || !this.#choice.labels.includes(side.label);
  }

  #noteService({ services }: Exporter, labels: Labels, stored: Labels): void {
    const name = services?.labels.find((one) => labels[one]);
    if (!services || !name) return;
    const asStored = (one: string): string => (stored[`exported_${one}`] ? `exported_${one}` : one);
    const pickers = [...services.labels, ...(services.others ?? [])].map(asStored);
    if (pickers.some((one) => this.#choice.labels.includes(one))) return;
    const values = getOrCreate(this.#services, asStored(name), () => new Set<string>());
    if (values.size < MOST_SERVICES) values.add(labels[name] ?? '');
  }

  #noteLayer({ layers }: Exporter, labels: Labels): void {
    if (!layers) return;
    const [group, layer] = [labels[layers.group] ?? '', labels[layers.label] ?? ''];
    const rank = (one: string): number => [...layers.preferred, one].indexOf(one);
    const chosen = this.#layers.get(group);
    if (chosen === undefined || rank(layer) < rank(chosen)) this.#layers.set(group, layer);
  }

  /** Show it every series that has requests before asking about any. `stored` has the labels as the source spells them. */
  survey(exporter: Exporter, labels: Labels, stored: Labels): void {
    const { side } = exporter;
    if (exporter.isForeign?.(labels)) return;
    if (side && this.#isOtherSide(exporter, labels)) {
      this.#otherSide = { label: side.label, value: labels[side.label] ?? '' };
      return;
    }
    this.#sawOurSide ||= side?.ours.includes(labels[side.label] ?? '') ?? false;
    this.#noteService(exporter, labels, stored);
    this.#noteLayer(exporter, labels);
  }

  /** What of a series counts. A layer that may be another route to the app, and not a wrapper, must not hide its failures. */
  share(exporter: Exporter, labels: Labels): 'all' | 'failures' | 'none' {
    if (exporter.isForeign?.(labels) || this.#isOtherSide(exporter, labels)) return 'none';
    const { layers } = exporter;
    const layer = layers && labels[layers.label];
    if (!layers || !layer || layer === (this.#layers.get(labels[layers.group] ?? '') ?? layer)) return 'all';
    return layers.preferred.includes(layer) ? 'failures' : 'none';
  }

  /** While there is one, no count can be trusted to be this service's, not even of failures. */
  gap(service: string): Gap | undefined {
    for (const [label, values] of this.#services) {
      if (values.size < 2) continue;
      const names = [...values].sort((a, b) => Number(b.includes(service)) - Number(a.includes(service)));
      return new Gap('unreadable', `it counts the requests of several services: ${label} is ${list(names, 8)}`, {
        next: this.#choice.advise(label, names[0] ?? ''),
      });
    }
    if (!this.#otherSide || this.#sawOurSide) return undefined;
    const { label, value } = this.#otherSide;
    return new Gap('no_match', `it shows only ${label}="${value}": calls that are made, not calls that are served`, {
      next: `Read the proxy of the app's own Pods. If these are calls to the app: ${this.#choice.advise(label, value)}`,
    });
  }
}
