// Opens what a run left behind.
import { createReadStream, existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { documentSchema, FORMAT, type ProofDocument } from '../core/document.js';
import { type Observation, observationSchema } from '../core/observations.js';
import { type Policy, policySchema } from '../core/policy.js';
import { isTree, jsonOf } from '../json.js';
import { MB, readText, unreadable } from '../text-input.js';
import { messageOf, UsageError } from '../usage-error.js';
import { EVIDENCE, GAP_REPORT, LEDGER, OBSERVATIONS } from './layout.js';

export const RECORD_LIMIT_BYTES = 5 * MB;
const OBSERVATIONS_LIMIT_BYTES = 512 * MB;

const firstLine = z.object({ kind: z.literal('run'), schema: z.literal(FORMAT), policy: policySchema });
const lastLine = z.object({ kind: z.literal('end'), at: z.number() });

export interface StoredObservations {
  policy: Policy;
  observations: Observation[];
  /** The time of the verdict. */
  endedAt: number;
}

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

export function firstIssue({ issues: [issue] }: z.ZodError): string {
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

export async function readObservations(file: string): Promise<StoredObservations> {
  const observations: Observation[] = [];
  let policy: Policy | undefined;
  let endedAt: number | undefined;
  let number = 0;
  try {
    if (statSync(file).size > OBSERVATIONS_LIMIT_BYTES)
      throw new Error(`it is over the limit of ${OBSERVATIONS_LIMIT_BYTES / MB} MB`);
    for await (const line of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
      number += 1;
      if (line.trim() === '') continue;
      const data = jsonOf(line.trim());
      if (!isTree(data)) throw new Error(`line ${number} is truncated, or no JSON object`);
      if (endedAt !== undefined) throw new Error(`line ${number} comes after the run's end`);
      const { data: entry, error } = (
        !policy ? firstLine : data.kind === 'end' ? lastLine : observationSchema
      ).safeParse(data);
      if (error) throw new Error(`line ${number}: ${firstIssue(error)}`);
      if (entry.kind === 'run') policy = entry.policy;
      else if (entry.kind === 'end') endedAt = entry.at;
      else observations.push(entry);
    }
    if (!policy || endedAt === undefined) throw new Error("it is truncated: the run's end is missing");
  } catch (error) {
    throw unreadable(file, error);
  }
  return { policy, observations, endedAt };
}
