// observations.jsonl: the policy, each observation, and the time of the verdict, one JSON object on each line.
import { createReadStream, readFileSync, statSync, truncateSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { type Observation, observationSchema } from '../core/observations.js';
import { type Policy, policySchema } from '../core/policy.js';
import { isTree, jsonOf, type Tree } from '../kit/json.js';
import { MB, unreadable } from '../kit/text-input.js';
import { changeDecoder } from './changes.js';
import { FORMAT_1, upgradeFormat1 } from './format-1.js';
import { firstIssue } from './stored-run.js';

export const LOG_FORMAT = 'prodproof-observations/2';

const LIMIT_BYTES = 512 * MB;

const firstLine = z.object({ kind: z.literal('run'), schema: z.literal(LOG_FORMAT), policy: policySchema });
const lastLine = z.object({ kind: z.literal('end'), at: z.number() });

export interface StoredObservations {
  policy: Policy;
  observations: Observation[];
  /** The time of the verdict. */
  endedAt: number;
}

/** A run that may still be under way. It has no `endedAt` then. */
export type ObservationsSoFar = Omit<StoredObservations, 'endedAt'> & { endedAt?: number };

/** For the process that has taken a run up. It drops a last line that a kill cut short. */
export async function reopenObservations(file: string): Promise<ObservationsSoFar> {
  try {
    truncateSync(file, readFileSync(file).lastIndexOf('\n') + 1);
  } catch (error) {
    throw unreadable(file, error);
  }
  return readSoFar(file);
}

export async function readObservations(file: string): Promise<StoredObservations> {
  const { endedAt, ...stored } = await readSoFar(file);
  if (endedAt === undefined) throw unreadable(file, new Error("it is truncated: the run's end is missing"));
  return { ...stored, endedAt };
}

async function readSoFar(file: string): Promise<ObservationsSoFar> {
  const observations: Observation[] = [];
  let policy: Policy | undefined;
  let endedAt: number | undefined;
  let decode: ((line: Tree) => unknown) | undefined;
  let number = 0;
  try {
    if (statSync(file).size > LIMIT_BYTES) throw new Error(`it is over the limit of ${LIMIT_BYTES / MB} MB`);
    for await (const line of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
      number += 1;
      if (line.trim() === '') continue;
      const data = jsonOf(line.trim());
      if (!isTree(data)) throw new Error(`line ${number} is truncated, or no JSON object`);
      if (endedAt !== undefined) throw new Error(`line ${number} comes after the run's end`);
      decode ??= data.schema === FORMAT_1 ? upgradeFormat1(LOG_FORMAT) : changeDecoder();
      const entry = (!policy ? firstLine : data.kind === 'end' ? lastLine : observationSchema).parse(decode(data));
      if (entry.kind === 'run') policy = entry.policy;
      else if (entry.kind === 'end') endedAt = entry.at;
      else observations.push(entry);
    }
    if (!policy) throw new Error("it is truncated: the run's end is missing");
  } catch (error) {
    throw unreadable(
      file,
      error instanceof z.core.$ZodError ? new Error(`line ${number}: ${firstIssue(error)}`) : error,
    );
  }
  return { policy, observations, endedAt };
}
