// Copies a check's files into the run's folder. The record holds their hashes, so a signature covers them too.
import { createHash } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { fitsGlob } from '../core/glob.js';
import type { ReadingOf } from '../core/observations.js';
import { changeTextIn } from '../kit/secrets.js';
import type { Setup } from '../kit/source.js';
import { MB, readBytes, requireRegularFile } from '../kit/text-input.js';
import { codeOf, messageOf, UsageError } from '../kit/usage-error.js';
import { writeWhole } from '../kit/write-whole.js';
import type { CheckConfig } from './config.js';

const ATTACHMENT_LIMIT_BYTES = 64 * MB;
const MOST_FILES = 100;

type Attachments = NonNullable<ReadingOf<'check'>['attachments']>;

async function filesOf(pattern: string): Promise<string[]> {
  if (!pattern.includes('*')) return [pattern];
  const names = (await readdir(dirname(pattern)).catch(() => []))
    .filter((name) => fitsGlob(basename(pattern), name))
    .sort();
  if (names.length === 0 || names.length > MOST_FILES)
    throw new UsageError(`${names.length} files match ${basename(pattern)}, not 1 to ${MOST_FILES}`);
  return names.map((name) => join(dirname(pattern), name));
}

async function store(folder: string, file: string, bytes: Buffer): Promise<void> {
  const path = join(folder, file);
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeWhole(path, bytes);
  } catch (error) {
    throw new UsageError(`cannot store ${file}: ${codeOf(error) || messageOf(error)}`);
  }
}

export async function attach(
  { id, attach: patterns }: CheckConfig,
  { dir, env, secrets }: Setup,
  folder: string,
): Promise<{ attachments: Attachments; problem?: string }> {
  secrets.addFromEnvironment(env);
  const attachments: Attachments = [];
  let problem: string | undefined;
  for (const pattern of patterns) {
    try {
      for (const path of await filesOf(resolve(dir, pattern))) {
        await requireRegularFile(path);
        const raw = await readBytes(path, ATTACHMENT_LIMIT_BYTES);
        const bytes = changeTextIn(raw, (text) => secrets.hide(text));
        const plainName = `attachments/${id}/${basename(path)}`;
        const file = attachments.some((one) => one.file === plainName)
          ? `attachments/${id}/${attachments.length}-${basename(path)}`
          : plainName;
        await store(folder, file, bytes);
        attachments.push({ file, sha256: createHash('sha256').update(bytes).digest('hex'), bytes: bytes.length });
      }
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problem ??= error.message;
    }
  }
  return { attachments, problem };
}
