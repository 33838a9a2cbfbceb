import { randomBytes } from 'node:crypto';
import { realpath, rename, rm, stat, writeFile } from 'node:fs/promises';

/**
 * Replaces a file with all of `content`, or throws and leaves it as it was. It keeps the file's mode, and follows a link.
 * The write-file-atomic package would take the short write of a full disk for a success.
 */
export async function writeWhole(file: string, content: string | Buffer): Promise<void> {
  const target = await realpath(file).catch(() => file);
  const existing = await stat(target).catch(() => undefined);
  const draft = `${target}.${randomBytes(4).toString('hex')}`;
  try {
    await writeFile(draft, content, { mode: existing?.mode, flush: true });
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}
