// What `falsify` has found, kept beside the ledger. It goes by a check's definition, so a changed check is unknown again.
import { existsSync } from 'node:fs';
import { appendFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { jsonOf } from '../kit/json.js';
import { MB, readText } from '../kit/text-input.js';
import { FALSIFIED } from './layout.js';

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
