// Opens what a run left behind.
import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { z } from 'zod';
import { documentSchema, FORMAT, type ProofDocument } from '../core/document.js';
import { MB, readText } from '../kit/text-input.js';
import { messageOf, UsageError } from '../kit/usage-error.js';
import { EVIDENCE, GAP_REPORT, LEDGER, OBSERVATIONS } from './layout.js';

export const RECORD_LIMIT_BYTES = 5 * MB;

/** `path` is a run's folder, or a document in it or anywhere else. */
export function documentFileOf(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
  const found = [EVIDENCE, GAP_REPORT].map((name) => join(path, name)).filter((file) => existsSync(file));
  if (found.length === 1 && found[0]) return found[0];
  if (existsSync(join(path, LEDGER)))
    throw new UsageError(`${path} holds many runs. Name one of its folders, or pass it as --out`);
  throw new UsageError(
    `${path} must have one of ${EVIDENCE} and ${GAP_REPORT}, and has ${found.length === 0 ? 'neither' : 'both'}`,
  );
}

export async function readJson(name: string, stream?: NodeJS.ReadStream): Promise<unknown> {
  const text = await readText(name, RECORD_LIMIT_BYTES, { stream });
  if (text.trim() === '') throw new UsageError(`${name} is empty`);
  try {
    return JSON.parse(text);
  } catch (error) {
    const cut = text.trimStart().startsWith('{') && !text.trimEnd().endsWith('}');
    throw new UsageError(`${name} is ${cut ? 'truncated' : 'not valid JSON'}: ${messageOf(error)}`);
  }
}

export function firstIssue({ issues: [issue] }: z.core.$ZodError): string {
  const missing = issue?.code === 'invalid_type' && issue.message.endsWith('undefined');
  return `${issue?.path.join('.') || 'it'} ${missing ? 'is missing' : `is wrong (${issue?.message})`}`;
}

export async function readDocument(file: string): Promise<ProofDocument> {
  const data = await readJson(file);
  const { error } = documentSchema.safeParse(data);
  if (error) throw new UsageError(`${file} is no ${FORMAT} document: ${firstIssue(error)}`);
  // As it was stored, with any fields of a later version.
  return data as ProofDocument;
}

export const observationsBeside = (documentFile: string): string => join(dirname(documentFile), OBSERVATIONS);
