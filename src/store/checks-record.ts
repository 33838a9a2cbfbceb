// What is kept about checks beside the ledger: the record of `prodproof check`, and what `falsify` has found.
import { createHash } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { appendFile, mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { jsonOf } from '../kit/json.js';
import { MB, readText } from '../kit/text-input.js';
import { messageOf, UsageError } from '../kit/usage-error.js';
import { writeWhole } from '../kit/write-whole.js';
import { FALSIFIED } from './layout.js';

// The record of `prodproof check`. It has a format of its own and is in no ledger, so the gate can never take it for
// evidence about production, and it supersedes none.

export const CHECKS_FORMAT = 'prodproof-checks/1';
const RECORD_LIMIT_BYTES = 16 * MB;

const recordSchema = z.object({
  schema: z.literal(CHECKS_FORMAT),
  ran_at: z.string(),
  /** `changed`: the checks passed, but files changed while they ran. */
  result: z.enum(['pass', 'fail', 'changed']),
  tree_sha256: z.string(),
  checks: z.array(
    z.object({
      id: z.string(),
      sha256: z.string(),
      required: z.boolean(),
      result: z.enum(['pass', 'fail', 'broken', 'not_run']),
      detail: z.string(),
      output: z.string().optional(),
    }),
  ),
});

export type ChecksRecord = z.infer<typeof recordSchema>;

/** Worktrees may share `out`, so each config's folder has a file of its own. */
const fileOf = (out: string, folder: string): string =>
  join(out, 'checks', `${createHash('sha256').update(realpathSync(folder)).digest('hex').slice(0, 16)}.json`);

/** It replaces the record before it. */
export async function writeChecksRecord(out: string, folder: string, record: ChecksRecord): Promise<void> {
  const file = fileOf(out, folder);
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeWhole(file, `${JSON.stringify(record, null, 2)}\n`);
  } catch (error) {
    throw new UsageError(`cannot write ${file}: ${messageOf(error)}`);
  }
}

/** Undefined if there is none that can be read. */
export async function readChecksRecord(out: string, folder: string): Promise<ChecksRecord | undefined> {
  const text = await readText(fileOf(out, folder), RECORD_LIMIT_BYTES).catch(() => '');
  return recordSchema.safeParse(jsonOf(text)).data;
}

// What `falsify` has found, kept beside the ledger. It goes by a check's definition, so a changed check is unknown again.

const LIMIT_BYTES = 64 * MB;

const finding = z.object({ id: z.string(), sha256: z.string(), can_fail: z.boolean(), at: z.string() });

export async function keepFalsified(out: string, findings: z.output<typeof finding>[]): Promise<void> {
  if (findings.length === 0) return;
  await mkdir(out, { recursive: true });
  await appendFile(join(out, FALSIFIED), findings.map((one) => `${JSON.stringify(one)}\n`).join(''));
}

/** Whether each check can fail, by the digest of its definition. The last finding stands. */
export async function readFalsified(out: string): Promise<Map<string, boolean>> {
  const file = join(out, FALSIFIED);
  const lines = existsSync(file) ? (await readText(file, LIMIT_BYTES)).split('\n') : [];
  const findings = lines.flatMap((line) => finding.safeParse(jsonOf(line)).data ?? []);
  return new Map(findings.map(({ sha256, can_fail }) => [sha256, can_fail]));
}
