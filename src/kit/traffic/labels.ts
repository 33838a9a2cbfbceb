// The labels of a series, and the names that hand-written counters usually give them.
import { normalPath } from '../../core/paths.js';
import { namesRelease } from '../../core/releases.js';

export type Labels = Record<string, string>;

export interface Series {
  name: string;
  labels: Labels;
}

export const STATUS_LABELS = [
  ...['status', 'code', 'status_code', 'statusCode', 'http_status', 'http_status_code', 'http_response_status_code'],
  ...['response_code', 'http_code', 'status_class'],
];
export const PATH_LABELS = [
  ...['path', 'route', 'http_route', 'uri', 'handler', 'url', 'url_path', 'http_target', 'request_path', 'view'],
  'endpoint',
];
export const METHOD_LABELS = ['method', 'http_method', 'http_request_method', 'request_method', 'verb'];
export const RELEASE_LABELS = ['release', 'sentry_release', 'app_release', 'app_version', 'service_version', 'version'];

/** The Prometheus Operator puts the name of the scraped port in `endpoint`. */
const PORT_NAME = /^(\d+|((https?|tcp)-)?(https?|web|metrics|prom|prometheus|management|monitoring|actuator)(-\w+)?)$/;
/** These also hold versions of an API or a protocol, such as `v1` and `1.1`. */
const ANY_VERSION = /^(destination_)?version$|revision$/;

/** OpenTelemetry's names may keep their dots. */
export const plainName = (name: string): string => (name.includes('.') ? name.replaceAll('.', '_') : name);

/** The first of these labels that has a value. Prometheus stores an empty label as none. */
export function firstOf(labels: Labels, names: readonly string[]): string | undefined {
  for (const name of names) if (labels[name]) return labels[name];
  return undefined;
}

/** The labels as the app wrote them. Where one clashed with a label of the target, Prometheus renamed it to `exported_…`. */
export function appLabels(labels: Labels): Labels {
  if (!Object.keys(labels).some((name) => name.includes('.') || name.startsWith('exported_'))) return labels;
  const plain: Labels = Object.create(null);
  for (const [name, value] of Object.entries(labels))
    if (!labels[`exported_${name}`]) plain[plainName(name).replace(/^exported_/, '')] = value;
  return plain;
}

/** `200`, or a class such as `5xx`. */
export function parseStatus(text: string): number | undefined {
  if (/^([1-5]\d\d(\.0)?|0+)$/.test(text)) return Number(text);
  return /^[1-5](xx)?$/i.test(text) ? Number(text[0]) * 100 : undefined;
}

/** A path if one of the labels has one, or else a handler's name. */
export function pathAmong(labels: Labels, names: readonly string[] = PATH_LABELS): string | null {
  let handler: string | null = null;
  for (const name of names) {
    const value = labels[name];
    if (!value || (name === 'endpoint' && PORT_NAME.test(value))) continue;
    const path = normalPath(value);
    if (path.startsWith('/')) return path;
    handler ??= path;
  }
  return handler;
}

/** `release="shop"` is often Helm's name, so a label that the config does not name must look like a release. */
export function releaseAmong(labels: Labels, names: readonly string[], release: string): string | undefined {
  for (const name of names) {
    const value = labels[name];
    if (!value) continue;
    const plausible = ANY_VERSION.test(name)
      ? /@|\d+\.\d+\.\d+|^[0-9a-f]{7,}$/.test(value)
      : /\d/.test(value) || !/\d/.test(release);
    if (plausible || namesRelease(release, value)) return value;
  }
  return undefined;
}
