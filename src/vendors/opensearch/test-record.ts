// What the test event looks like. It has the app's service name, to be routed as the app's records are, and is never counted.
import type { OpenSearchConfig } from './config.js';
import { bodyNamesOf } from './fields.js';
import { hasWords, type Query } from './query.js';

export const TEST_VERSION = 'prodproof-test-event';
/** One word that no app logs. A Collector may overwrite the version and the environment, but leaves the body. */
const MARK = 'prodprooftestevent';
/** It passes a filter for warnings and above, and sets off no alert for errors. */
const WARNING = { severityNumber: 13, severityText: 'WARN' };

const bodyOf = (id: string): string => `${MARK} ${id}`;

export const isTestEvent = (config: OpenSearchConfig, id?: string): Query =>
  hasWords(bodyNamesOf(config), id ? bodyOf(id) : MARK);

/** As OTLP's JSON. */
export function testRecord({ service }: OpenSearchConfig, id: string, at: number): object {
  const resource = {
    'service.name': service,
    'service.version': TEST_VERSION,
    'deployment.environment.name': 'prodproof',
  };
  const attributes = Object.entries(resource).map(([key, stringValue]) => ({ key, value: { stringValue } }));
  const nanos = `${at}000000`;
  const record = { timeUnixNano: nanos, observedTimeUnixNano: nanos, ...WARNING, body: { stringValue: bodyOf(id) } };
  return {
    resourceLogs: [{ resource: { attributes }, scopeLogs: [{ scope: { name: 'prodproof' }, logRecords: [record] }] }],
  };
}
