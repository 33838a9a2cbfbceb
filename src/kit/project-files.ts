// Reads the files in which a project describes its services.
import { parseAllDocuments } from 'yaml';
import { MB, readText, requireRegularFile } from './text-input.js';
import { UsageError } from './usage-error.js';

const FILE_LIMIT_BYTES = 5 * MB;

/** A file that is missing or cannot be read has nothing to offer. */
export async function optionalText(file: string): Promise<string> {
  try {
    await requireRegularFile(file);
    return await readText(file, FILE_LIMIT_BYTES, { binary: true });
  } catch (error) {
    if (error instanceof UsageError) return '';
    throw error;
  }
}

/** Leaves out what is no plain YAML, such as a Helm template. */
export async function documentsOf(file: string): Promise<unknown[]> {
  return parseAllDocuments(await optionalText(file), { merge: true, logLevel: 'silent' }).flatMap((document) => {
    try {
      return document.errors.length > 0 ? [] : [document.toJS({ maxAliasCount: -1 })];
    } catch {
      // It has an alias without an anchor.
      return [];
    }
  });
}
