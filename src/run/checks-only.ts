// Runs a config's checks on the working tree, with no deploy in view.
import { performerOf } from '../checks/perform.js';
import { treeDigest } from '../checks/tree-digest.js';
import { loadChecks } from '../config/checks-only.js';
import { iso } from '../core/words.js';
import { Shared } from '../kit/shared.js';
import { UsageError } from '../kit/usage-error.js';
import { CHECKS_FORMAT, type ChecksRecord, writeChecksRecord } from '../store/checks-record.js';
import { setupOf } from './sources.js';

const FOR_A_PERSON = { result: 'not_run', detail: 'a question for a person, which only verify asks' } as const;

export async function runChecks(file: string, out: string, signal: AbortSignal): Promise<ChecksRecord> {
  const { written, ...loaded } = await loadChecks(file, process.env);
  if (!written.some(({ mustPass }) => mustPass))
    throw new UsageError(
      `${file} has no required check to run. Add one, such as checks: [{ id: tests, cmd: npm test }]`,
    );
  const before = await treeDigest(loaded.dir, out);
  const shared = new Shared();
  const checks: ChecksRecord['checks'] = [];
  try {
    for (const [index, check] of loaded.config.checks.entries()) {
      if (signal.aborted) break;
      const seen = await performerOf(check, setupOf(loaded, shared))?.(signal);
      const { result, detail } = seen ?? FOR_A_PERSON;
      const { sha256 = '', mustPass = true } = written[index] ?? {};
      const texts = loaded.secrets.hideIn({ detail, output: seen?.output });
      checks.push({ id: check.id, sha256, required: mustPass, result, ...texts });
    }
  } finally {
    await shared.close();
  }
  const hasPassed = !signal.aborted && checks.every(({ required, result }) => !required || result === 'pass');
  const isSameTree = before === (await treeDigest(loaded.dir, out));
  const record: ChecksRecord = {
    schema: CHECKS_FORMAT,
    ran_at: iso(Date.now()),
    result: hasPassed ? (isSameTree ? 'pass' : 'changed') : 'fail',
    tree_sha256: before,
    checks,
  };
  await writeChecksRecord(out, loaded.dir, record);
  return record;
}
