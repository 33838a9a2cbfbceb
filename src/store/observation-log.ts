// observations.jsonl: the policy, each observation, and the time of the verdict, one JSON object on each line.
import { createReadStream, readFileSync, statSync, truncateSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { type Observation, observationSchema } from '../core/observations.js';
import { type Policy, policySchema } from '../core/policy.js';
import { VERSION } from '../kit/environment.js';
import { isTree, jsonOf, type Tree } from '../kit/json.js';
import { MB, unreadable } from '../kit/text-input.js';
import { UsageError } from '../kit/usage-error.js';
import { isLaterFormat, LOG_FORMAT, migrationFor } from './migration.js';
import { firstIssue } from './stored-run.js';

const LIMIT_BYTES = 512 * MB;

const firstLine = z.object({ kind: z.literal('run'), schema: z.literal(LOG_FORMAT), policy: policySchema });
const lastLine = z.object({ kind: z.literal('end'), at: z.number() });

export interface StoredObservations {
  policy: Policy;
  observations: Observation[];
  /** The time of the verdict. */
  endedAt: number;
  /** The file has an older format, so today's rows cannot be added to it. */
  isMigrated?: boolean;
}

/** Another release may have had other rules, so its verdict can differ from today's without anybody's edit. */
export const isOfOtherRelease = ({ isMigrated = false, policy }: StoredObservations): boolean =>
  isMigrated || policy.version !== VERSION;

/** The file is sound, and a later prodproof can read it. */
export class LaterFormat extends UsageError {
  constructor(file: string, format: unknown) {
    super(`${file} has the format ${format}, and prodproof ${VERSION} reads up to ${LOG_FORMAT}. Upgrade prodproof`);
  }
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
  let migrate: ReturnType<typeof migrationFor>;
  const decode = changeDecoder();
  let number = 0;
  try {
    if (statSync(file).size > LIMIT_BYTES) throw new Error(`it is over the limit of ${LIMIT_BYTES / MB} MB`);
    for await (const line of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
      number += 1;
      if (line.trim() === '') continue;
      const data = jsonOf(line.trim());
      if (!isTree(data)) throw new Error(`line ${number} is truncated, or no JSON object`);
      if (endedAt !== undefined) throw new Error(`line ${number} comes after the run's end`);
      if (!policy && isLaterFormat(data.schema)) throw new LaterFormat(file, data.schema);
      if (!policy) migrate = migrationFor(data);
      const whole = decode(data);
      const entry = (!policy ? firstLine : data.kind === 'end' ? lastLine : observationSchema).parse(
        migrate?.(whole) ?? whole,
      );
      if (entry.kind === 'run') policy = entry.policy;
      else if (entry.kind === 'end') endedAt = entry.at;
      else observations.push(entry);
    }
    if (!policy) throw new Error("it is truncated: the run's end is missing");
  } catch (error) {
    if (error instanceof LaterFormat) throw error;
    throw unreadable(
      file,
      error instanceof z.core.$ZodError ? new Error(`line ${number}: ${firstIssue(error)}`) : error,
    );
  }
  return { policy, observations, endedAt, isMigrated: migrate !== undefined };
}

// Most reads list what the read before did. In a stored list, `[start, count]` stands for that many items of the
// source's previous list, so a poll of a thousand idle containers takes a few bytes.

const LISTS = ['containers', 'tags'];

type Repeat = [start: number, count: number];

const keyOf = (line: Tree, list: string): string => `${line.source} ${list}`;

export function changeEncoder(): (line: Tree) => Tree {
  const previous = new Map<string, Map<string, number>>();
  return (line) => {
    const shorter = { ...line };
    for (const list of LISTS) {
      const items = line[list];
      if (!Array.isArray(items)) continue;
      const [before, now] = [previous.get(keyOf(line, list)), new Map<string, number>()];
      const parts: unknown[] = [];
      for (const [index, item] of items.entries()) {
        const text = JSON.stringify(item);
        const [place, last] = [before?.get(text), parts.at(-1)];
        now.set(text, index);
        if (place === undefined) parts.push(item);
        else if (Array.isArray(last) && last[0] + last[1] === place) last[1] += 1;
        else parts.push([place, 1] satisfies Repeat);
      }
      previous.set(keyOf(line, list), now);
      shorter[list] = parts;
    }
    return shorter;
  };
}

const repeatShape = z.tuple([z.int().min(0), z.int().min(1)]);

export function changeDecoder(): (line: Tree) => Tree {
  const previous = new Map<string, unknown[]>();
  return (line) => {
    const whole = { ...line };
    for (const list of LISTS) {
      const parts = line[list];
      if (!Array.isArray(parts)) continue;
      const before = previous.get(keyOf(line, list)) ?? [];
      const items = parts.flatMap((part) => {
        if (isTree(part)) return [part];
        const [start, count] = repeatShape.parse(part);
        if (start + count > before.length)
          throw new Error(`${list} of ${line.source} refers to a line that is missing`);
        return before.slice(start, start + count);
      });
      previous.set(keyOf(line, list), items);
      whole[list] = items;
    }
    return whole;
  };
}
