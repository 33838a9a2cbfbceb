// Where records keep what we need. Of several fields that a record has, the first counts.
import { isTree } from '../../kit/json.js';
import type { OpenSearchConfig } from './config.js';

/** The Collector's exporters for Elasticsearch and for OpenSearch, and Data Prepper, which writes `@` for a dot. */
const ofResource = (name: string): string[] => [
  `resource.attributes.${name}`,
  `resource.${name}`,
  `resource.attributes.${name.replaceAll('.', '@')}`,
];
const ofRecord = (name: string): string[] => [
  `attributes.${name}`,
  `log.attributes.${name.replaceAll('.', '@')}`,
  name,
];

/** ECS's name comes first. */
const USUAL = {
  time: ['@timestamp', 'time', 'timestamp'],
  service: ['service.name', ...ofResource('service.name'), 'serviceName', 'service_name', 'service'],
  version: ['service.version', ...ofResource('service.version'), 'service_version'],
  environment: [
    'service.environment',
    ...['deployment.environment.name', 'deployment.environment'].flatMap((name) => [
      ...ofResource(name),
      name,
      name.replaceAll('.', '_'),
    ]),
  ],
  level: ['log.level', 'severity_text', 'severityText', 'severity.text', 'level', 'severity'],
  severity: ['severity_number', 'severityNumber', 'severity.number'],
  errorType: ['error.type', ...ofRecord('exception.type'), 'err.type'],
  message: ['error.message', ...ofRecord('exception.message'), 'err.message'],
};

/** The line that was logged, which is the message of a record that has no exception. */
const BODY = ['message', 'body.text', 'body_text', 'body', 'msg'];

export type Part = keyof typeof USUAL;

export function namesOf({ fields }: OpenSearchConfig, part: Part): string[] {
  const given = fields?.[part];
  if (given !== undefined) return given === false ? [] : [given];
  return part === 'message' ? [...USUAL.message, ...BODY] : USUAL[part];
}

export const bodyNamesOf = ({ fields }: OpenSearchConfig): string[] => [...BODY, ...[fields?.message ?? []].flat()];

/** A stored record may nest a name's parts, or keep the dots in one key. */
function valueAt(tree: unknown, name: string): unknown {
  if (!isTree(tree)) return undefined;
  if (Object.hasOwn(tree, name)) return tree[name];
  return Object.keys(tree)
    .filter((key) => name.startsWith(`${key}.`))
    .map((key) => valueAt(tree[key], name.slice(key.length + 1)))
    .find((value) => value !== undefined);
}

/** The first of these fields that has text in a stored record, or else an empty one. */
export function textIn(record: unknown, names: string[]): string {
  const values = names.flatMap((name) => valueAt(record, name));
  return String(values.find((value) => typeof value === 'number' || (typeof value === 'string' && value)) ?? '');
}
