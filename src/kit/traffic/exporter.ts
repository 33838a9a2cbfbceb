// What is known about the counter of one library or proxy. exporters.ts has the table.
import type { Labels } from './labels.js';

export interface Exporter {
  /** As the record shows it. */
  name: string;
  /** Its usual counters, best first. */
  counters: string[];
  /** Whether a series is its. `counter` has no dots. */
  fits(counter: string, labels: Labels): boolean;
  /** The labels that may hold the HTTP status. */
  status: string[];
  /** The gRPC status, where it is not in one of the usual labels. */
  grpcStatus?(labels: Labels): string | undefined;
  /** The path, or the handler's name. Without this, it shows neither. */
  route?(labels: Labels): string | null;
  /** The labels that may name the app's release, if not the usual ones. A proxy's version is not the app's. */
  release?: string[];
  /** The histogram that times the same requests, where the counter's name does not give it away. */
  histogram?(counter: string): string;
  /** Requests for the metrics page are not among those that it counts. */
  scrapedApart?: boolean;
  /** It outlives the app, so its start time says nothing about the release. */
  isProxy?: boolean;
  /** Requests that are not the app's, such as those to the proxy's own pages. */
  isForeign?(labels: Labels): boolean;
  /** An answer below 500 that the proxy may have given by itself. */
  isOwnAnswer?(status: number, labels: Labels): boolean;
  /** Both ends of a call count it. Only `ours` is read, unless the config picks the other by this label. */
  side?: { label: string; ours: string[] };
  /** It counts for several services. The first of `labels` that is there tells them apart; the config may also pick by `others`. */
  services?: { labels: string[]; others?: string[] };
  /** A request passes several layers, and each counts it. In each `group` one is read, the first of `preferred` if it is there. */
  layers?: { label: string; group: string; preferred: string[] };
}
