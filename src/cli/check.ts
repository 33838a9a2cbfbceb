import { UsageError } from '../kit/usage-error.js';
import { plain, safeJson } from '../report/plain.js';
import { paintFor, renderChecklist } from '../report/style.js';
import { runChecks } from '../run/checks-only.js';
import type { ChecksRecord } from '../store/checks-record.js';
import { defaultConfig } from '../store/project.js';
import { EXIT, interruptible } from './exit.js';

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
