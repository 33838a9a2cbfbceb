import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../kit/usage-error.js';
import { FORMATS } from '../report/formats.js';
import { newestEntry } from '../store/ledger.js';
import { documentFileOf, readDocument } from '../store/stored-run.js';

/** `run` is a path, the name of a run or its end, or a release. */
async function fileOf(run: string | undefined, out: string): Promise<string> {
  if (run && existsSync(run)) return documentFileOf(run);
  const hint = run ? JSON.stringify(run).slice(1) : undefined;
  const entry = await newestEntry(out, { hint, keep: (one) => !run || one.run.endsWith(run) || one.release === run });
  if (!entry)
    throw new UsageError(`there is no run${run ? ` "${run}"` : ''} in ${out}. \`prodproof history\` lists them`);
  return join(out, entry.document);
}

export async function showCommand(
  run: string | undefined,
  { format, json, out }: { format: keyof typeof FORMATS; json?: boolean; out: string },
): Promise<number> {
  const file = await fileOf(run, out);
  process.stdout.write(await FORMATS[json ? 'json' : format]([{ document: await readDocument(file), file }]));
  return 0;
}
