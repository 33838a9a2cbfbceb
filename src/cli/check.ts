// `check`: runs a config's checks on the working tree, with no deploy in view.

import { treeDigest } from '../checks/git.js';
import { performerOf } from '../checks/perform.js';
import { loadChecks } from '../config/checks-only.js';
import { iso } from '../core/words.js';
import { Shared } from '../kit/shared.js';
import { UsageError } from '../kit/usage-error.js';
import { plain, safeJson } from '../report/plain.js';
import { paintFor, renderChecklist } from '../report/style.js';
import { setupOf } from '../run/sources.js';
import { CHECKS_FORMAT, type ChecksRecord, writeChecksRecord } from '../store/checks-record.js';
import { defaultConfig } from '../store/project.js';
import { EXIT, interruptible } from './exit.js';

const FOR_A_PERSON = { result: 'not_run', detail: 'a question for a person, which only verify asks' } as const;

async function runChecks(file: string, out: string, signal: AbortSignal): Promise<ChecksRecord> {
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
      const texts = loaded.secrets.scrubIn({ detail, output: seen?.output });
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

const OUTPUT_LINES_SHOWN = 20;
const MARKS = { pass: 'OK', fail: 'FAIL', broken: 'BROKEN', not_run: 'n/a' };
const VERDICTS: Record<ChecksRecord['result'], string> = {
  pass: 'PASSED: every required check holds for these files. This says nothing about production.',
  fail: 'NOT PASSED: fix what is marked below, and run again.',
  changed: 'NOT PASSED: files changed while the checks ran. Run again. If a check writes them, add them to .gitignore.',
};

function render({ checks, result }: ChecksRecord): string {
  const items = checks.map(({ id, required, result, detail }) => ({
    mark: required || result === 'not_run' ? MARKS[result] : MARKS[result].toLowerCase(),
    topic: id,
    text: detail,
  }));
  const outputs = checks
    .filter((check) => check.result !== 'pass' && check.output?.trim())
    .flatMap(({ id, output = '' }) => [
      '',
      `The end of the output of ${id}:`,
      ...output
        .trimEnd()
        .split('\n')
        .slice(-OUTPUT_LINES_SHOWN)
        .map((line) => `  ${plain(line)}`),
    ]);
  return `${VERDICTS[result]}\n\n${renderChecklist(items, paintFor(process.stdout))}${outputs.map((line) => `${line}\n`).join('')}`;
}

export async function checkCommand(flags: { config?: string; out: string; json?: boolean }): Promise<number> {
  const file = flags.config ?? defaultConfig();
  if (file === undefined)
    throw new UsageError('there is no prodproof.yaml here. Write one with `checks:`, or name one with --config');
  const { value: record, signalCode } = await interruptible((signal) => runChecks(file, flags.out, signal));
  process.stdout.write(flags.json ? `${safeJson(record)}\n` : render(record));
  return signalCode ?? (record.result === 'pass' ? 0 : EXIT.refused);
}
