// Reads the YAML files in which a project describes its services.
import { parseAllDocuments } from 'yaml';
import { MB, readText } from './text-input.js';
import { UsageError } from './usage-error.js';

const FILE_LIMIT_BYTES = 5 * MB;

/** Images that run beside an app. */
export const NOT_THE_APP =
  /(^|\/)(postgres|mysql|mariadb|redis|valkey|mongo|rabbitmq|memcached|nginx|traefik|caddy|prometheus|grafana|elasticsearch)\b/;

/** A file that is no plain YAML, such as a Helm template, has nothing to offer. */
export async function documentsOf(file: string): Promise<unknown[]> {
  const text = await readText(file, FILE_LIMIT_BYTES).catch((error) =>
    error instanceof UsageError ? '' : Promise.reject(error),
  );
  return parseAllDocuments(text, { merge: true, logLevel: 'silent' }).flatMap((document) =>
    document.errors.length > 0 ? [] : [document.toJS({ maxAliasCount: -1 })],
  );
}
