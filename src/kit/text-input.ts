import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { codeOf, messageOf, UsageError } from './usage-error.js';

export const MB = 1024 * 1024;

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text; save it as UTF-8',
};

/** For a file that another program leaves behind. Reading a named pipe or a device could wait for ever, and keep the process from exiting. */
export async function requireRegularFile(name: string): Promise<void> {
  const found = await stat(name).catch((error) => Promise.reject(unreadable(name, error)));
  if (found.isFile()) return;
  throw unreadable(name, new Error(found.isDirectory() ? CAUSES.EISDIR : 'it is a pipe, socket or device, not a file'));
}

/** Reads a file, or a stream called `name`, and stops as soon as it is over the limit. */
export async function readBytes(name: string, limitBytes: number, stream?: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream ?? createReadStream(name)) {
      size += chunk.length;
      if (size > limitBytes) throw new Error(`it is over the limit of ${limitBytes / MB} MB`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw unreadable(name, error);
  }
  return Buffer.concat(chunks);
}

/** With `binary`, bytes that are no UTF-8 are replaced rather than refused. */
export async function readText(
  name: string,
  limitBytes: number,
  options: { stream?: Readable; binary?: boolean } = {},
): Promise<string> {
  const bytes = await readBytes(name, limitBytes, options.stream);
  try {
    return new TextDecoder('utf-8', { fatal: !options.binary }).decode(bytes);
  } catch (error) {
    throw unreadable(name, error);
  }
}

export const unreadable = (name: string, error: unknown): UsageError =>
  new UsageError(`cannot read ${name}: ${CAUSES[codeOf(error)] ?? messageOf(error)}`, { cause: error });
