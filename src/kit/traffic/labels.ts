// Finds the status, path and release among the labels of a series.
import type { Row } from '../../core/observations.js';
import { normalPath } from '../../core/paths.js';
import { namesRelease } from '../../core/releases.js';
import { list } from '../../core/words.js';
import { Gap } from '../source.js';
import type { LabelNames } from './config.js';

export type Labels = Record<string, string>;

export const STATUS_LABELS = [
  'status',
  'code',
  'status_code',
  'statusCode',
  'http_status',
  'http_status_code',
  'http_response_status_code',
  'response_code',
  'http_code',
  'status_class',
];
const PATH = [
  'path',
  'route',
  'http_route',
  'uri',
  'handler',
  'url',
  'url_path',
  'http_target',
  'request_path',
  'view',
  'endpoint',
];
const RELEASE = ['release', 'sentry_release', 'app_release', 'app_version', 'service_version', 'version'];

/** A label that is left out for some series, as Prometheus does with an empty one, is no label. */
const candidates = (labels: Labels, name: string | false | undefined, usual: string[]): string[] =>
  (name === undefined ? usual : name === false ? [] : [name]).flatMap((one) => labels[one] || []);

/** `200`, or a class such as `5xx`. 0 is a request that got no status, and counts neither way. */
function parseStatus(text: string): number | undefined {
  if (/^([1-5]\d\d|0+)$/.test(text)) return Number(text);
  return /^[1-5](xx)?$/i.test(text) ? Number(text[0]) * 100 : undefined;
}

/** `release="shop"` is often Helm's name, and `version="1.1"` HTTP's, so a label found unasked must look like a release. */
export function releaseAmong(labels: Labels, names: LabelNames, release: string): string | undefined {
  if (names.release !== undefined) return candidates(labels, names.release, [])[0];
  for (const name of RELEASE) {
    const value = labels[name];
    if (!value) continue;
    const plausible =
      name === 'version' ? /@|\d+\.\d+\.\d+|^[0-9a-f]{7,}$/.test(value) : /\d/.test(value) || !/\d/.test(release);
    if (plausible || namesRelease(release, value)) return value;
  }
  return undefined;
}

export const hasStatus = (labels: Labels): boolean =>
  candidates(labels, undefined, STATUS_LABELS).some((value) => parseStatus(value) !== undefined);

function statusAmong(labels: Labels, names: LabelNames): number {
  if (names.status === false) return 200;
  for (const value of candidates(labels, names.status, STATUS_LABELS)) {
    const status = parseStatus(value);
    if (status !== undefined) return status;
  }
  const found = list(
    Object.entries(labels).map(([name, value]) => `${name}="${value}"`),
    8,
  );
  throw new Gap(
    'unreadable',
    `a series has no HTTP status among its labels (${found || 'it has none'}), so 5xx answers cannot be seen`,
    {
      next: 'Name the label in traffic.labels.status. To count every request as good, set it to false.',
    },
  );
}

export function pathAmong(labels: Labels, names: LabelNames): string | null {
  const values = candidates(labels, names.path, PATH).map(normalPath);
  return values.find((value) => value.startsWith('/')) ?? values[0] ?? null;
}

export const describeSeries = (labels: Labels, names: LabelNames, release: string): Omit<Row, 'count'> => ({
  status: statusAmong(labels, names),
  path: pathAmong(labels, names),
  release: releaseAmong(labels, names, release),
});
